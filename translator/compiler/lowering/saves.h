#pragma once

#include <cstddef>
#include <set>

#include "translator/sir/graph.h"

namespace sotd::compiler {

// What eager Paddle keeps of an op for its backward. Optimizers, `set_value` and `copy_` change a
// tensor and leave no sign, so a compiled backward reads a tensor that the caller can reach only
// where this says that eager's does.
struct Saves {
  // By position. Backward, or a higher derivative, reads these where they lie, as they are by then.
  std::set<size_t> operands;
  std::set<size_t> results;
  // Operands of which forward keeps a digest of its own: statistics, positions, or a copy.
  std::set<size_t> digested;
  // Operands whose gradients must be asked for. If `paddle.grad` leaves one out, eager's backward
  // raises, or gives the others differently: layer norm then leaves its scale out of x's gradient.
  std::set<size_t> decisive;
};

// Nothing for an op that autograd does not record.
Saves SavesOf(const sir::Op& op);

}  // namespace sotd::compiler
