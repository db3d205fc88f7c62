#pragma once

#include <functional>
#include <string_view>

#include "translator/simulator/machine/machine.h"

namespace sotd::simulator {

Value GetIterator(Machine& m, Value iterable);
// Null when it is exhausted.
Value Next(Machine& m, Value iterator);
// What iteration by `__getitem__` gives next. Null at the end.
Value ItemOrEnd(Machine& m, Value sequence, Value index);
// As GetIterator, for callers such as `list()`, which in CPython first ask for a length hint.
Value GetSizedIterator(Machine& m, Value iterable);
Values Collect(Machine& m, Value iterable);
Values IteratorsOf(Machine& m, const Values& iterables);

// Calls a function as `map` does: a StopIteration from it ends the iteration, and gives null.
Value CallForItem(Machine& m, Value function, Values arguments);

// An iterator of a native type. Without `rebuild`, it cannot be live at a break.
Value NewIterator(Machine& m, std::string_view type, std::function<Value()> next,
                  std::function<DeferredCall()> rebuild = nullptr);

}  // namespace sotd::simulator
