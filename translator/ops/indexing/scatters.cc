// Ops that write at positions which a tensor gives.

#include "translator/ops/family.h"
#include "translator/ops/indexing/indices.h"

namespace sotd::ops {
namespace {

// A copy of x, with values of this shape written or added to it.
Outcome Scattered(Context& call, const Shape& shape, std::any attributes) {
  Tensor x = call.tensor("x");
  const Tensor values = call.tensor("values");
  RETURN_IF_ERROR(SameDType(call, x, values));
  if (!call.Equal(values.shape, shape)) return NotSupported("values of another shape");
  call.Describe({"x", "indices", "values"}, std::move(attributes));
  return call.New(x.dtype, std::move(x.shape));
}

// For each place on an axis of that size, the last position whose index names it, or else -1.
Term LastWriters(Term indices, int64_t axis, const Size& size) {
  const Term counts = Positions(*indices.builder, indices.shape(), axis) + 1.0;
  return Scatter(Broadcast(counts, indices.shape()), indices, axis, size) - 1.0;
}

Term WrittenBy(Term writers, Term values, int64_t axis) {
  return Gather(values, IfLess(writers, 0.0, 0.0, writers), axis);
}

}  // namespace

Outcome ScatterSlicesRule(Context& call) {
  ASSIGN_OR_RETURN(const Tensor indices, IndicesOf(call));
  Tensor x = call.tensor("x");
  if (indices.rank() != 1 || x.rank() == 0) return NotSupported("indices of this shape");
  ASSIGN_OR_RETURN(const int64_t axis, Axis(call.integer("axis"), x.rank()));
  x.shape[axis] = indices.shape[0];
  if (call.has("axis")) return Scattered(call, x.shape, forms::Axis{axis});
  return Scattered(call, x.shape, forms::Scatter{.overwrite = call.flag("overwrite")});
}

Lowered LowerIndexAdd(Site& site, const forms::Axis& form) {
  const Term x = site[0];
  const int64_t axis = form.axis;
  return x + ScatterAdd(site[2], CheckedAlong(x, axis, site[1], false), axis, x.shape()[axis]);
}

// A row that a later one overwrites gets a gradient all the same.
Lowered LowerScatter(Site& site, const forms::Scatter& form) {
  const Term x = site[0];
  const Term indices = CheckedAlong(x, 0, site[1], true);
  const Term writers = LastWriters(indices, 0, x.shape()[0]);
  Term rows = ScatterAdd(site[2], indices, 0, x.shape()[0]);
  if (form.overwrite) rows = WithGradientOf(WrittenBy(writers, site[2], 0), rows);
  return IfLess(writers, 0.0, x, rows);
}

Outcome ScatterNdAddRule(Context& call) {
  ASSIGN_OR_RETURN(const Shape shape, ShapeAtPositions(call));
  return Scattered(call, shape, {});
}

Lowered LowerScatterNdAdd(Site& site) {
  const auto [table, rows] = RowsAtPositions(site[0], site[1]);
  const Term values = Reshape(site[2], {rows.shape()[0], table.shape()[1]});
  return site[0] + Reshape(ScatterAdd(values, rows, 0, table.shape()[0]), site[0].shape());
}

Outcome PutAlongAxisRule(Context& call) {
  ASSIGN_OR_RETURN(const Tensor indices, IndicesOf(call));
  ASSIGN_OR_RETURN(const int64_t axis, AxisOfLookup(call, call.tensor("x"), indices));
  const std::optional<forms::Combination> reduce = Parse<forms::Combination>(call.text("reduce"));
  if (!reduce) return NotSupported("this way to combine values");
  return Scattered(call, indices.shape,
                   forms::PutAlongAxis{
                       .axis = axis, .reduce = *reduce, .include_self = call.flag("include_self")});
}

Lowered LowerPutAlongAxis(Site& site, const forms::PutAlongAxis& form) {
  const Term x = site[0];
  const int64_t axis = form.axis;
  const Size& size = x.shape()[axis];
  if (Collapsed(x.shape(), {axis}) != Collapsed(site[1].shape(), {axis}))
    return Refuse("its indices are shorter than the tensor on another axis");
  const Term indices = CheckedIndices(site[1], size, false);
  if (form.reduce == forms::Combination::kAdd && form.include_self) {
    return x + ScatterAdd(site[2], indices, axis, size);
  }
  if (form.reduce != forms::Combination::kAssign) return Refuse("it neither assigns nor adds");
  const Term writers = LastWriters(indices, axis, size);
  return IfLess(writers, 0.0, x, WrittenBy(writers, site[2], axis));
}

// Whether the values fit may depend on how many elements a mask selects.
Outcome IndexPutRule(Context& call) {
  Tensor x = call.tensor("x");
  RETURN_IF_ERROR(SameDType(call, x, call.tensor("values")));
  call.op().can_raise = true;
  return call.New(x.dtype, std::move(x.shape));
}

}  // namespace sotd::ops
