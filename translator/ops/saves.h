#pragma once

#include <cstddef>
#include <set>

#include "translator/sir/graph.h"

namespace sotd::ops {

// What eager Paddle's backward reads of an op. Optimizers, `set_value` and `copy_` change a
// tensor and leave no sign, so a compiled backward reads a tensor that the caller can reach only
// where this says that eager's does.
struct Saves {
  // By position. Backward, or a higher derivative, reads these where they lie, as they are by then.
  std::set<size_t> operands;
  std::set<size_t> results;
  // Operands of which forward keeps a copy, or something that it derives: statistics or positions.
  std::set<size_t> copied;
  // Operands whose gradients must be asked for. If `paddle.grad` leaves one out, eager's backward
  // raises, or gives the others differently: layer norm then leaves its scale out of x's gradient.
  std::set<size_t> decisive;
  // Operands that are kept as they are even if strided, in an op without the trait kKeepsStrided.
  std::set<size_t> strided;
};

// Nothing for an op that autograd does not record.
Saves SavesOf(const sir::Op& op);

// A column of table.inc. An op that none of the common ones fits has its own beside its lowering.
using SaveRule = Saves(const sir::Op& op);

SaveRule KeepsNothing, KeepsFirst, KeepsSecond, KeepsOperands;
SaveRule KeepsResult, KeepsResultAndFirst;
SaveRule KeepsPositions;  // The second result.
SaveRule KeepsFactors;    // Each of the first two operands, if the other needs a gradient.
SaveRule CopiesAll;       // Safe for any op, unless eager would read a live value.

Saves KeepsFactorsAt(const sir::Op& op, size_t first);
bool NeedsGradient(const sir::Op& op, size_t position);
std::set<size_t> OperandsFrom(const sir::Op& op, size_t first);

}  // namespace sotd::ops
