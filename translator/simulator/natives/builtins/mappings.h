#pragma once

#include <utility>
#include <vector>

#include "translator/simulator/machine/machine.h"

namespace sotd::simulator {

// What `**mapping` yields.
std::vector<std::pair<Value, Value>> PairsOfMapping(Machine& m, Value mapping);

// For a consumer whose result does not depend on the order, so that it may be given a set.
Values CollectInAnyOrder(Machine& m, Value iterable);

// "dict" or "collections.OrderedDict": the type whose methods keep this table consistent.
std::string NativeTypeOfTable(Machine& m, Value table);

}  // namespace sotd::simulator
