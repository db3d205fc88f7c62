#include "translator/ops/indexing/indices.h"

namespace sotd::ops {

absl::StatusOr<Tensor> IndicesOf(Context& call) {
  Tensor indices = call.tensor("indices");
  if ((Only(indices.dtype) & kIndices) == 0) return NotSupported("indices of this dtype");
  call.op().can_raise = true;
  return indices;
}

absl::StatusOr<int64_t> AxisOfLookup(Context& call, const Tensor& x, const Tensor& indices) {
  if (x.rank() == 0 || x.rank() != indices.rank()) return NotSupported("indices of another rank");
  if (call.integer("axis") < 0) return NotSupported("a negative axis");
  ASSIGN_OR_RETURN(const int64_t axis, Axis(call.has("axis") ? call.integer("axis") : 1, x.rank()));
  for (int other = 0; other < x.rank(); ++other) {
    if (other == axis) continue;
    const bool fits = call.has("axis") ? !call.Less(x.shape[other], indices.shape[other])
                                       : call.Equal(x.shape[other], indices.shape[other]);
    if (!fits) return NotSupported("indices of this shape");
  }
  return axis;
}

absl::StatusOr<Shape> ShapeAtPositions(Context& call) {
  ASSIGN_OR_RETURN(Tensor indices, IndicesOf(call));
  const Tensor x = call.tensor("x");
  const int64_t taken = indices.rank() == 0 ? 0 : call.Fix(indices.shape.back());
  if (taken < 1 || taken > x.rank()) return NotSupported("indices of this shape");
  indices.shape.pop_back();
  indices.shape.insert(indices.shape.end(), x.shape.begin() + taken, x.shape.end());
  return indices.shape;
}

}  // namespace sotd::ops
