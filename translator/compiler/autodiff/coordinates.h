#pragma once

// Finds the inputs of a network that are the *coordinates* of points. Each row of its result
// depends on the same row of those alone, so a worker can answer every derivative that the caller
// takes by them from one small table, the result's *jet*:
//
//   tanh(x @ w) @ v    has the coordinates x if that has few columns, but neither w nor v

#include "translator/compiler/ir/builder.h"

namespace sotd::compiler {

// Both must be narrow matrices, with a product and then a function such as tanh between them.
// Eager's derivatives then all depend on that product's node, so one backward frees them all.
bool IsFunctionOfPoints(Term y, Term source);

}  // namespace sotd::compiler
