#include "translator/ops/idioms.h"

namespace sotd::ops {
namespace {

// Floats are cheaper to compare, if they hold each position on an axis of that size.
DType DTypeOfPositions(const Size& size) {
  constexpr int64_t kMostExactInFloats = 1 << 24;
  return size.is_constant() && size.hint() <= kMostExactInFloats ? DType::kFloat32 : DType::kInt64;
}

}  // namespace

Term ByPaddleLanes(Term in_vectors, Term in_rest) {
  Builder& builder = *in_vectors.builder;
  const Shape shape = BroadcastShapes(in_vectors.shape(), in_rest.shape());
  const Size count = CountOf(shape);
  const int64_t lanes = IsDouble(in_vectors) ? kPaddleLanes / 2 : kPaddleLanes;
  if (Divides(lanes, count)) return Broadcast(in_vectors, shape);
  const Size whole = count / lanes * lanes;
  if (whole == 0) return Broadcast(in_rest, shape);
  // Unlike a test of positions, a mask lets a kernel merge its loops.
  const Term is_rest =
      Concat({builder.Constant(0, {whole}), builder.Constant(1, {count - whole})}, 0);
  return IfEqual(Reshape(is_rest, shape), 0.0, in_vectors, in_rest);
}

Term OneHot(Term indices, const Shape& shape, int64_t axis) {
  const DType dtype = DTypeOfPositions(shape[axis]);
  return IfEqual(Converted(Positions(*indices.builder, shape, axis), dtype),
                 Converted(indices, dtype), 1.0, 0.0);
}

Term PositionOfMax(Term x, int64_t axis) {
  if (sir::IsFloat(x.dtype())) x = IfLess(LowestOf(x), x, x, LowestOf(x));
  const Term size = x.builder->Integer(x.shape()[axis]);
  const Term from_end =
      Converted(size - Positions(*x.builder, x.shape(), axis), DTypeOfPositions(x.shape()[axis]));
  return size - Converted(Max(IfEqual(x, Max(x, {axis}), from_end, 0.0), {axis}), DType::kInt64);
}

void FailIfAny(Term flaws) {
  CheckedIndices(Converted(flaws, DType::kInt64), 1, /*may_be_negative=*/false);
}

Term AlongAxis(Term indices, int64_t rank, int64_t axis) {
  Shape shape(rank, 1);
  shape[axis] = CountOf(indices.shape());
  return Reshape(indices, shape);
}

Term CheckedAlong(Term x, int64_t axis, Term indices, bool may_be_negative) {
  return CheckedIndices(AlongAxis(indices, x.rank(), axis), x.shape()[axis], may_be_negative);
}

Rows RowsAtPositions(Term x, Term positions) {
  const int64_t last = positions.rank() - 1;
  const int64_t taken = positions.shape()[last].hint();
  Term row = x.builder->Integer(0);
  for (int64_t axis = 0; axis < taken; ++axis) {
    row = row * x.builder->Integer(x.shape()[axis]) +
          CheckedIndices(Slice(positions, last, axis, 1), x.shape()[axis], true);
  }
  const auto middle = x.shape().begin() + taken;
  return {Reshape(x, {CountOf({x.shape().begin(), middle}), CountOf({middle, x.shape().end()})}),
          AlongAxis(row, 2, 0)};
}

// Each element takes a task of its own.
absl::StatusOr<Term> ListedFrom(const Site& site, size_t first) {
  constexpr size_t kMostElements = 16;
  if (site.operands.size() <= first || site.operands.size() > first + kMostElements)
    return Refuse("it has no elements, or more than 16");
  std::vector<Term> parts;
  for (size_t i = first; i < site.operands.size(); ++i)
    parts.push_back(Reshape(site.AsResult(i), {1}));
  return Reshape(Concat(parts, 0), site.ResultShape());
}

}  // namespace sotd::ops
