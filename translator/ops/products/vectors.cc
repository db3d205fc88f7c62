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

Outcome CrossRule(Context& call) {
  constexpr int64_t kFirstThatFits = 9;  // Paddle's number for no axis.
  Tensor x = call.tensor("x");
  RETURN_IF_ERROR(CheckAlike(call, {x, call.tensor("y")}));
  const auto fits = [&](const Size& size) { return call.Equal(size, 3); };
  int64_t axis = call.integer("axis");
  if (axis == kFirstThatFits) axis = std::ranges::find_if(x.shape, fits) - x.shape.begin();
  ASSIGN_OR_RETURN(axis, Axis(axis, x.rank()));
  if (!fits(x.shape[axis])) return WouldRaise("the vectors do not have three elements");
  call.Describe({"x", "y"}, forms::Axis{axis});
  return call.New(x.dtype, std::move(x.shape));
}

Lowered LowerCross(Site& site, const forms::Axis& form) {
  const auto product = [&](int64_t i, int64_t j) {
    return Slice(site[0], form.axis, i, 1) * Slice(site[1], form.axis, j, 1);
  };
  const auto component = [&](int64_t i, int64_t j) { return product(i, j) - product(j, i); };
  return Concat({component(1, 2), component(2, 0), component(0, 1)}, form.axis);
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
