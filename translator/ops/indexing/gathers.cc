// Ops that read at positions which a tensor gives.

#include "translator/ops/family.h"
#include "translator/ops/indexing/indices.h"

namespace sotd::ops {

Outcome EmbeddingRule(Context& call) {
  ASSIGN_OR_RETURN(Tensor indices, IndicesOf(call));
  const Tensor weight = call.tensor("weight");
  const int64_t padding_index = call.integer("padding_index");
  if (weight.rank() != 2) return WouldRaise("the table is not a matrix");
  call.RunAs(weight.dtype);
  call.Describe({"indices", "weight"}, forms::Embedding{.padding_index = padding_index});
  call.op().has_sparse_gradient = call.flag("sparse");
  if (call.flag("sparse")) call.LeaveToPaddle("its gradient is sparse");
  indices.shape.push_back(weight.shape[1]);
  return call.New(weight.dtype, std::move(indices.shape));
}

Lowered LowerEmbedding(Site& site, const forms::Embedding& form) {
  const Term table = site[1];
  const Term indices = AlongAxis(site[0], 2, 0);
  Term rows = Gather(table, CheckedIndices(indices, table.shape()[0], false), 0);
  if (const int64_t padding = form.padding_index; padding != -1) {
    const Term is_padding = IfEqual(indices, site.builder.Integer(padding), 1.0, 0.0);
    rows = IfEqual(is_padding, 0.0, rows, 0.0);
  }
  return Reshape(rows, site.ResultShape());
}

Outcome GatherRule(Context& call) {
  ASSIGN_OR_RETURN(const Tensor indices, IndicesOf(call));
  Tensor x = call.tensor("x");
  ASSIGN_OR_RETURN(const int64_t axis, Axis(call.integer("axis"), x.rank()));
  if (indices.rank() == 0 && call.rule().callee == "gather") {
    x.shape.erase(x.shape.begin() + axis);
  } else if (indices.rank() == 1 || (indices.rank() == 2 && call.Equal(indices.shape[1], 1))) {
    x.shape[axis] = indices.shape[0];
  } else {
    return NotSupported("indices of this shape");
  }
  const bool gradient_wraps = call.rule().callee == "gather";
  call.Describe({"x", "indices"}, forms::Gather{.axis = axis, .gradient_wraps = gradient_wraps});
  return call.New(x.dtype, std::move(x.shape));
}

Lowered LowerGather(Site& site, const forms::Gather& form) {
  const int64_t axis = form.axis;
  if (site[1].dtype() != DType::kInt64) return Refuse("its indices are no integers");
  // Paddle's backward mixes up the other axes if an inner one is dropped.
  if (site.NeedsGradient(0) && site[1].rank() == 0 && axis != 0)
    return Refuse("it drops an inner axis, and needs a gradient");
  // Where its backward does not wrap a negative index, that fails the call, and so goes to Paddle.
  const bool wraps = form.gradient_wraps || !site.NeedsGradient(0);
  return Reshape(Gather(site[0], CheckedAlong(site[0], axis, site[1], wraps), axis),
                 site.ResultShape());
}

Outcome TakeAlongAxisRule(Context& call) {
  ASSIGN_OR_RETURN(Tensor indices, IndicesOf(call));
  const Tensor x = call.tensor("x");
  if (!call.has("axis") && x.rank() != 2) return NotSupported("samples that are no matrix");
  ASSIGN_OR_RETURN(const int64_t axis, AxisOfLookup(call, x, indices));
  call.Describe({"x", "indices"}, forms::TakeAlongAxis{.axis = axis, .wraps = call.has("axis")});
  return call.New(x.dtype, std::move(indices.shape));
}

Lowered LowerTakeAlongAxis(Site& site, const forms::TakeAlongAxis& form) {
  const int64_t axis = form.axis;
  Term x = site[0];
  for (const int64_t other : DifferingAxes(x.shape(), site[1].shape())) {
    if (other != axis) x = Slice(x, other, 0, site[1].shape()[other]);
  }
  return Gather(x, CheckedIndices(site[1], x.shape()[axis], form.wraps), axis);
}

Outcome GatherNdRule(Context& call) {
  ASSIGN_OR_RETURN(Shape shape, ShapeAtPositions(call));
  call.Describe({"x", "indices"});
  return call.New(call.tensor("x").dtype, std::move(shape));
}

Lowered LowerGatherNd(Site& site) {
  const auto [table, rows] = RowsAtPositions(site[0], site[1]);
  return Reshape(Gather(table, rows, 0), site.ResultShape());
}

Outcome OneHotRule(Context& call) {
  ASSIGN_OR_RETURN(Tensor indices, IndicesOf(call));
  call.Describe({"indices"});
  indices.shape.push_back(call.size("classes"));
  return call.New(DType::kFloat32, std::move(indices.shape));
}

Lowered LowerOneHot(Site& site) {
  const Shape& shape = site.ResultShape();
  const int64_t last = std::ssize(shape) - 1;
  const Term indices = Reshape(site[0], Collapsed(shape, {last}));
  return OneHot(CheckedIndices(indices, shape[last], false), shape, last);
}

Outcome SequenceMaskRule(Context& call) {
  Tensor lengths = call.tensor("lengths");
  if (!call.Less(0, call.size("width"))) return DependsOnData("the longest length");
  lengths.shape.push_back(call.size("width"));
  call.Describe({"lengths"});
  return call.New(call.dtype("dtype"), std::move(lengths.shape));
}

Lowered LowerSequenceMask(Site& site) {
  const Shape& shape = site.ResultShape();
  const int64_t last = site[0].rank();
  return IfLess(Positions(site.builder, shape, last), Reshape(site[0], Collapsed(shape, {last})),
                1.0, 0.0);
}

}  // namespace sotd::ops
