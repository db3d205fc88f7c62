#pragma once

#include "translator/ops/family.h"

namespace sotd::ops {

// How many elements of the mask are not zero, once it is broadcast to `shape`. All the uses of one
// mask, however it was reshaped or repeated for them, give multiples of one learned size.
absl::StatusOr<Size> CountNonzero(Context& call, const Tensor& mask, const Shape& shape);

}  // namespace sotd::ops
