#pragma once

// A Python function calls another without the C stack, but a captured one cannot. So that it
// recurses as deep all the same, the stack is made longer once half of it is used. Where other
// memory is in the way, as in any thread but the main one, the call moves to a fresh stack.

#include <functional>

#include "client_py/native/python.h"

namespace sotd::native {

// Makes the stack longer if need be. True also on a stack that some other library has made.
bool EnsureStack();
// Raises MemoryError if none can be had.
Ref RunOnFreshStack(const std::function<Ref()>& body);

template <typename Body>
Ref WithEnoughStack(const Body& body) {
  return EnsureStack() ? body() : RunOnFreshStack(body);
}

}  // namespace sotd::native
