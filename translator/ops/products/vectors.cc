// Products that use no element often enough for the kernel of a matrix product.

#include <algorithm>

#include "translator/ops/family.h"

namespace sotd::ops {
namespace {

Shape WithRank(Shape shape, size_t rank) {
  shape.insert(shape.begin(), rank - shape.size(), 1);
  return shape;
}

}  // namespace

Outcome DotRule(Context& call) {
  Tensor x = call.tensor("x");
  RETURN_IF_ERROR(CheckAlike(call, {x, call.tensor("y")}));
  if (x.rank() != 1 && x.rank() != 2) return NotSupported("neither vectors nor rows of them");
  x.shape.pop_back();
  call.Describe({"x", "y"});
  return call.New(x.dtype, std::move(x.shape));
}

Lowered LowerDot(Site& site) {
  return Reshape(Sum(site[0] * site[1], {site[0].rank() - 1}), site.ResultShape());
}

Outcome KroneckerRule(Context& call) {
  const Tensor x = call.tensor("x");
  const Tensor y = call.tensor("y");
  RETURN_IF_ERROR(SameDType(call, x, y));
  const size_t rank = std::max(x.rank(), y.rank());
  Shape shape = WithRank(x.shape, rank);
  for (size_t axis = 0; axis < rank; ++axis)
    shape[axis] = shape[axis] * WithRank(y.shape, rank)[axis];
  call.Describe({"x", "y"});
  return call.New(x.dtype, std::move(shape));
}

Lowered LowerKronecker(Site& site) {
  const size_t rank = site.ResultShape().size();
  Shape outer;
  Shape inner;
  for (const Size& size : WithRank(site[0].shape(), rank)) outer.insert(outer.end(), {size, 1});
  for (const Size& size : WithRank(site[1].shape(), rank)) inner.insert(inner.end(), {1, size});
  return Reshape(Reshape(site[0], outer) * Reshape(site[1], inner), site.ResultShape());
}

}  // namespace sotd::ops
