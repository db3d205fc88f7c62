#pragma once

// The argument `indices` of gathers and scatters, which raise if one is out of range.

#include "translator/ops/family.h"

namespace sotd::ops {

absl::StatusOr<Tensor> IndicesOf(Context& call);

// The indices have the rank of x, and may be shorter than it along the other axes.
absl::StatusOr<int64_t> AxisOfLookup(Context& call, const Tensor& x, const Tensor& indices);

// The last axis of the indices holds positions along the first axes of x.
absl::StatusOr<Shape> ShapeAtPositions(Context& call);

}  // namespace sotd::ops
