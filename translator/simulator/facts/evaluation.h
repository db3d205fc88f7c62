#pragma once

// What the daemon can tell about constants without asking the worker.

#include <optional>
#include <span>
#include <string>

#include "base/constant.h"

namespace sotd::simulator {

// The result of a pure native function, for the everyday cases in which C++ surely agrees with
// Python. For all others, errors included, the worker's Python is asked.
std::optional<Constant> Evaluate(const std::string& callee,
                                 std::span<const Constant* const> arguments);

// Null for a named constant.
const char* TypeNameOf(const Constant& constant);

// Whether all equal constants are one object.
bool IsSingleton(const Constant& constant);

}  // namespace sotd::simulator
