#pragma once

#include <string_view>

#include "translator/simulator/objects/heap.h"

namespace sotd::simulator {

// Thrown for a Python exception that simulated code can catch.
struct Raised {
  Value exception;
};

[[noreturn]] void Throw(Heap& heap, Value exception);
// Raises a built-in exception as native code would. Python's wording of its message is not known
// here, so code that reads the message makes the interpreter raise it instead.
[[noreturn]] void Raise(Heap& heap, std::string_view type);

// Whether it has a traceback by now, which only the interpreter can make.
bool WasRaised(Heap& heap, Value exception);

}  // namespace sotd::simulator
