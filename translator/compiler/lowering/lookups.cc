// Ops that read or write at positions which a tensor gives.

#include "translator/compiler/lowering/site.h"

namespace sotd::compiler {
namespace {

// All the indices, along one axis of a tensor of that rank.
Term AlongAxis(Term indices, int64_t rank, int64_t axis) {
  Shape shape(rank, 1);
  shape[axis] = CountOf(indices.shape());
  return Reshape(indices, shape);
}

Results Embedding(Site& site) {
  const Term table = site[1];
  const Term indices = AlongAxis(site[0], 2, 0);
  Term rows = Gather(table, CheckedIndices(indices, table.shape()[0], false), 0);
  if (const int64_t padding = site.Int("padding_index"); padding != -1) {
    const Term is_padding = IfEqual(indices, site.builder.Integer(padding), 1.0, 0.0);
    rows = IfEqual(is_padding, 0.0, rows, 0.0);
  }
  return {Reshape(rows, site.ResultShape())};
}

Term CheckedAlong(Term x, int64_t axis, Term indices) {
  return CheckedIndices(AlongAxis(indices, x.rank(), axis), x.shape()[axis], true);
}

Results GatherOp(Site& site) {
  const int64_t axis = site.Int("axis");
  if (site[1].type() != Type::kInteger) return {};
  return {Reshape(Gather(site[0], CheckedAlong(site[0], axis, site[1]), axis), site.ResultShape())};
}

Results TakeAlongAxis(Site& site) {
  const int64_t axis = site.Int("axis");
  Term x = site[0];
  for (const int64_t other : DifferingAxes(x.shape(), site[1].shape())) {
    if (other != axis) x = Slice(x, other, 0, site[1].shape()[other]);
  }
  return {Gather(x, CheckedIndices(site[1], x.shape()[axis], site.Flag("wraps")), axis)};
}

// The last axis of the indices holds positions on the first axes of x.
Results GatherPositions(Site& site) {
  const Term x = site[0];
  const int64_t last = site[1].rank() - 1;
  const int64_t taken = site[1].shape()[last].hint();
  Term row = site.builder.Integer(0);
  for (int64_t axis = 0; axis < taken; ++axis) {
    row = row * site.builder.Integer(x.shape()[axis]) +
          CheckedIndices(Slice(site[1], last, axis, 1), x.shape()[axis], true);
  }
  const auto middle = x.shape().begin() + taken;
  const Term table =
      Reshape(x, {CountOf({x.shape().begin(), middle}), CountOf({middle, x.shape().end()})});
  return {Reshape(Gather(table, AlongAxis(row, 2, 0), 0), site.ResultShape())};
}

Results IndexAdd(Site& site) {
  const Term x = site[0];
  const int64_t axis = site.Int("axis");
  const Term indices = CheckedIndices(AlongAxis(site[1], x.rank(), axis), x.shape()[axis], false);
  return {x + ScatterAdd(site[2], indices, axis, x.shape()[axis])};
}

// A few writes along each line are choices, of which the last wins.
Results PutAlongAxis(Site& site) {
  constexpr int64_t kMostWrites = 8;
  Term y = site[0];
  const int64_t axis = site.Int("axis");
  const Size& writes = site[1].shape()[axis];
  if (site.Name("reduce") != "assign" || !writes.is_constant() || writes.hint() > kMostWrites ||
      Collapsed(y.shape(), {axis}) != Collapsed(site[1].shape(), {axis})) {
    return {};
  }
  const Term indices = CheckedIndices(site[1], y.shape()[axis], false);
  for (int64_t i = 0; i < writes.hint(); ++i) {
    y = IfEqual(OneHot(Slice(indices, axis, i, 1), y.shape(), axis), 0.0, y,
                Slice(site[2], axis, i, 1));
  }
  return {y};
}

Results OneHotOp(Site& site) {
  const Shape& shape = site.ResultShape();
  const int64_t last = std::ssize(shape) - 1;
  const Term indices = Reshape(site[0], Collapsed(shape, {last}));
  return {OneHot(CheckedIndices(indices, shape[last], false), shape, last)};
}

}  // namespace

Term OneHot(Term indices, const Shape& shape, int64_t axis) {
  // Floats are cheaper to compare.
  constexpr int64_t kMostExactInFloats = 1 << 24;
  const bool fits = shape[axis].is_constant() && shape[axis].hint() <= kMostExactInFloats;
  const Type type = fits ? Type::kFloat : Type::kInteger;
  return IfEqual(Converted(Positions(*indices.builder, shape, axis), type),
                 Converted(indices, type), 1.0, 0.0);
}

Lowerings LookupLowerings() {
  return {
      {"embedding", Embedding},       {"gather", GatherOp},    {"take_along_axis", TakeAlongAxis},
      {"gather_nd", GatherPositions}, {"index_add", IndexAdd}, {"put_along_axis", PutAlongAxis},
      {"one_hot", OneHotOp},
  };
}

}  // namespace sotd::compiler
