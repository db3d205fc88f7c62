// Ops that write at positions which a tensor gives.

#include <algorithm>

#include "translator/ops/family.h"
#include "translator/ops/indexing/indices.h"
#include "translator/ops/indexing/subscripts.h"

namespace sotd::ops {
namespace {

// A copy of x, with values of this shape written or added to it.
Outcome Scattered(Context& call, const Shape& shape, std::any attributes) {
  Tensor x = call.tensor("x");
  const Tensor values = call.tensor("values");
  RETURN_IF_ERROR(SameDType(call, x, values));
  if (!call.Equal(values.shape, shape)) return NotSupported("values of another shape");
  call.Describe({"x", "indices", "values"}, std::move(attributes));
  call.op().written_count = ElementCount(shape);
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

// `x`, with those rows in the place of some. One that a later row overwrites gets a gradient all
// the same.
Term Overwritten(Term x, Term indices, Term rows, int64_t axis, bool keeps_last) {
  const Term writers = LastWriters(indices, axis, x.shape()[axis]);
  const Term sums = ScatterAdd(rows, indices, axis, x.shape()[axis]);
  const Term last = WrittenBy(writers, rows, axis);
  return IfLess(writers, 0.0, x, keeps_last ? WithGradientOf(last, sums) : sums);
}

// If an assignment's backward also works out the gradient of x, it gives that of a place only to
// the first value that went there.
bool FavoursFirstWriter(const sir::Op& op) {
  return op.form.as<forms::Put>().is_assignment && NeedsGradient(op, 0) && NeedsGradient(op, 1);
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

Lowered LowerScatter(Site& site, const forms::Scatter& form) {
  return Overwritten(site[0], CheckedAlong(site[0], 0, site[1], true), site[2], 0, form.overwrite);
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
  const Tensor values = call.tensor("values");
  RETURN_IF_ERROR(SameDType(call, x, values));
  call.op().can_raise = true;
  call.op().written_count = ElementCount(values.shape);
  ParsedIndex index;
  for (const Argument& item : call.argument("indices").items) {
    if (!call.IsTensor(item)) return NotSupported("such indices");
    index.tensor_axes.push_back(static_cast<int>(index.tensors.size()));
    index.tensors.push_back(call.TensorOf(item));
  }
  const auto is_plain = [](const Tensor& each) { return IsInteger(each.dtype) && each.rank() > 0; };
  if (index.tensors.empty() || std::ssize(index.tensors) > x.rank() ||
      !std::ranges::all_of(index.tensors, is_plain)) {
    call.LeaveToPaddle("a mask or a number gives the places that it writes");
    return call.New(x.dtype, std::move(x.shape));
  }
  ASSIGN_OR_RETURN(const Shape target, GatheredShape(call, x.shape, index));
  if (values.shape.size() > target.size() || !CheckAssignable(call, values.shape, target).ok())
    return NotSupported("values of another shape");
  call.op().written_count = ElementCount(target);
  DescribePut(call, "values", index, {.accumulates = call.flag("accumulate")});
  return call.New(x.dtype, std::move(x.shape));
}

Lowered LowerPut(Site& site, const forms::Put& form) {
  const std::vector<Operand>& operands = site.op.form.operands;
  if (operands[0].value == operands[1].value) return Refuse("it reads the tensor that it writes");
  // `backward` then favours the first writer, and `paddle.grad` does not.
  if (form.is_assignment && site.NeedsGradient(1) && !site.NeedsGradient(0))
    return Refuse("its value needs a gradient, and its target does not");
  const Shape& shape = site[0].shape();
  const Dims axes = AxesBetween(form.axis, form.axis + std::ssize(site.operands) - 2);
  const Term flat = FlatIndices(shape, axes, std::span(site.operands).subspan(2));
  const Shape before = {shape.begin(), shape.begin() + form.axis};
  const Shape after = {shape.begin() + axes.back() + 1, shape.end()};
  Shape target = before;
  for (const Shape& part : {flat.shape(), after})
    target.insert(target.end(), part.begin(), part.end());
  if (IsSmallPart(target, shape)) return Refuse(kWritesSmallPart);

  const Size places = CountOf(Permuted(shape, axes));
  const Term x = Reshape(site[0], {CountOf(before), places, CountOf(after)});
  Term rows = Reshape(Broadcast(site.AsResult(1), target),
                      {CountOf(before), CountOf(flat.shape()), CountOf(after)});
  const Term indices = AlongAxis(flat, 3, 1);
  if (FavoursFirstWriter(site.op)) {
    const Term position = Positions(site.builder, indices.shape(), 1);
    rows = WithGradientOf(rows, IfEqual(FirstEqual(indices), position, rows, 0.0));
  }
  if (!form.accumulates)
    return Reshape(Overwritten(x, indices, rows, 1, /*keeps_last=*/true), shape);
  if (site.result_dtype() == DType::kBool) return Refuse("it adds bools");
  return Reshape(x + ScatterAdd(rows, indices, 1, places), shape);
}

Saves SavesOfPut(const sir::Op& op) {
  Saves saves = {.operands = OperandsFrom(op, 2)};
  if (FavoursFirstWriter(op)) saves.decisive = {0};
  return saves;
}

}  // namespace sotd::ops
