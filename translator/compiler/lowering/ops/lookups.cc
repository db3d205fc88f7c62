// Ops that read at positions which a tensor gives.

#include "translator/compiler/lowering/ops/families.h"

namespace sotd::compiler {
namespace {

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

Results GatherOp(Site& site) {
  const int64_t axis = site.Int("axis");
  if (site[1].dtype() != DType::kInt64) return {};
  // Paddle's backward mixes up the other axes if an inner one is dropped.
  if (site.NeedsGradient(0) && site[1].rank() == 0 && axis != 0) return {};
  // Where its backward does not wrap a negative index, that fails the call, and so goes to Paddle.
  const bool wraps = site.Flag("gradient_wraps") || !site.NeedsGradient(0);
  return {Reshape(Gather(site[0], CheckedAlong(site[0], axis, site[1], wraps), axis),
                  site.ResultShape())};
}

Results TakeAlongAxis(Site& site) {
  const int64_t axis = site.Int("axis");
  Term x = site[0];
  for (const int64_t other : DifferingAxes(x.shape(), site[1].shape())) {
    if (other != axis) x = Slice(x, other, 0, site[1].shape()[other]);
  }
  return {Gather(x, CheckedIndices(site[1], x.shape()[axis], site.Flag("wraps")), axis)};
}

Results GatherPositions(Site& site) {
  const auto [table, rows] = RowsAtPositions(site[0], site[1]);
  return {Reshape(Gather(table, rows, 0), site.ResultShape())};
}

Results OneHotOp(Site& site) {
  const Shape& shape = site.ResultShape();
  const int64_t last = std::ssize(shape) - 1;
  const Term indices = Reshape(site[0], Collapsed(shape, {last}));
  return {OneHot(CheckedIndices(indices, shape[last], false), shape, last)};
}

}  // namespace

Lowerings LookupLowerings() {
  return {
      {"embedding", Embedding},       {"gather", GatherOp},  {"take_along_axis", TakeAlongAxis},
      {"gather_nd", GatherPositions}, {"one_hot", OneHotOp},
  };
}

}  // namespace sotd::compiler
