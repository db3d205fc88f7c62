#pragma once

#include <string>

#include "translator/simulator/objects/heap.h"

namespace sotd::simulator {

// The path of a code object within Python, Paddle, NumPy or sotd, such as "paddle/tensor/math.py".
// Empty for the user's code. It needs no guard, since the code's digest has one.
std::string LibraryFileOf(Heap& heap, Value code);

}  // namespace sotd::simulator
