#pragma once

// A Python function calls another without the C stack, but a captured one cannot. So that it
// recurses as deep all the same, it moves to a fresh stack once half of the present one is used.

#include <functional>

#include "client_py/native/python.h"

namespace sotd::native {

// False on a stack that some other library has made.
bool IsStackHalfUsed();
// Raises MemoryError if none can be had.
Ref RunOnFreshStack(const std::function<Ref()>& body);

template <typename Body>
Ref WithEnoughStack(const Body& body) {
  return IsStackHalfUsed() ? RunOnFreshStack(body) : body();
}

}  // namespace sotd::native
