#pragma once

// Decides how far the interpreter goes on from a break in NumPy's work.
//
// Each write to an array that a break has handed to the worker would be another break, and the
// guards would compute all else on such arrays, more slowly than the interpreter does. So the break
// takes in the instructions that follow, for as long as they seem to call no op:
//
//   mask = x.numpy() > 0   # The break.
//   labels[mask] = 1       # Its interlude.
//   y = paddle.relu(y)     # The continuation.
//
// That is a guess, and needs no guard: the interpreter is right whatever the instructions do.

#include <cstdint>
#include <vector>

#include "translator/simulator/machine/machine.h"

namespace sotd::simulator {

struct Interlude {
  std::vector<uint32_t> instructions;  // In order. Empty if the break is best left as it is.
  bool reads_tensor = false;
};

// For a machine that has stopped at a break. It looks at much that the break does not depend on, so
// the machine and its guards are of no use afterwards.
Interlude FindInterlude(Machine& m, Reason reason, bool is_glance);

}  // namespace sotd::simulator
