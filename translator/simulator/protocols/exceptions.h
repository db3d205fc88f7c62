#pragma once

#include <string_view>

#include "translator/simulator/machine/machine.h"

namespace sotd::simulator {

// Raises a built-in exception whose arguments are known.
[[noreturn]] void Raise(Machine& m, std::string_view type, Values arguments);

// What the `raise` statement does with an exception or a class of them.
[[noreturn]] void RaiseObject(Machine& m, Value exception);

Value NewException(Machine& m, Value type, Values arguments);
// Whether `except pattern` catches instances of `type`.
bool Catches(Machine& m, Value pattern, Value type);
bool Matches(Machine& m, const Raised& raised, std::string_view type);

// Returns what `body` does, or null if it raises an exception of that type.
template <typename Body>
Value Unless(Machine& m, std::string_view type, const Body& body) {
  try {
    return body();
  } catch (const Raised& raised) {
    if (!Matches(m, raised, type)) throw;
    return nullptr;
  }
}

}  // namespace sotd::simulator
