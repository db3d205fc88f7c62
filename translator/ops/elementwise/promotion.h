#pragma once

// Paddle's type promotion, for ops and for the operators of Tensor.

#include "translator/ops/family.h"

namespace sotd::ops {

// The dtype that the arguments x and y are converted to, and the shape that they broadcast to.
// One of them may be a number.
absl::StatusOr<TensorMeta> Unify(Context& call);

}  // namespace sotd::ops
