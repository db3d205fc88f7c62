// Ops that take the diagonals of matrices, or make matrices of them.

#include <algorithm>
#include <cstdlib>

#include "translator/ops/family.h"

namespace sotd::ops {
namespace {

// The other axes in their order, and then those two.
Dims MatricesLast(const forms::Diagonal& form, int64_t rank) {
  Dims order = AxesBetween(0, rank);
  std::erase_if(order, [&](int64_t axis) { return axis == form.first || axis == form.second; });
  order.insert(order.end(), {form.first, form.second});
  return order;
}

absl::StatusOr<forms::Diagonal> DiagonalOf(const Context& call, int rank) {
  ASSIGN_OR_RETURN(const int64_t first, Axis(call.integer("first"), rank));
  ASSIGN_OR_RETURN(const int64_t second, Axis(call.integer("second"), rank));
  if (first == second) return WouldRaise("the axes are the same");
  return forms::Diagonal{.offset = call.integer("offset"), .first = first, .second = second};
}

absl::StatusOr<Size> LengthOfDiagonal(Context& call, Size rows, Size columns, int64_t offset) {
  (offset < 0 ? rows : columns) = (offset < 0 ? rows : columns) - std::abs(offset);
  Size length = call.Less(columns, rows) ? columns : rows;
  if (!call.Less(0, length)) return NotSupported("a diagonal that lies outside");
  return length;
}

// Each matrix as one row, along the last axis.
Term Flattened(Term x, const forms::Diagonal& form) {
  x = Transpose(x, MatricesLast(form, x.rank()));
  Shape shape = x.shape();
  const Size columns = shape.back();
  shape.pop_back();
  shape.back() = shape.back() * columns;
  return Reshape(x, shape);
}

// Of flattened matrices with that many columns.
Term Stepped(Term flat, const Size& columns, int64_t offset, const Size& length) {
  const int64_t axis = flat.rank() - 1;
  const Size start = offset < 0 ? columns * -offset : offset;
  if (columns.is_constant()) return Slice(flat, axis, start, length, columns.hint() + 1);
  Builder& builder = *flat.builder;
  const Term places =
      Positions(builder, {length}, 0) * builder.Integer(columns + 1) + builder.Integer(start);
  return Gather(flat, AlongAxis(places, flat.rank(), axis), axis);
}

// Square matrices along the last two axes, with the last axis of `x` on one diagonal.
Term Embedded(Term x, int64_t offset, double padding) {
  Builder& builder = *x.builder;
  const int64_t last = x.rank() - 1;
  const Term zero = Converted(builder.Integer(0), x.dtype());
  const Term line =
      PaddedWithValue(x, last, std::max<int64_t>(offset, 0), std::max<int64_t>(-offset, 0), zero);
  Shape shape = line.shape();
  shape.insert(shape.begin() + last, 1);
  const Term row = Reshape(line, shape);
  shape[last] = shape.back();
  const Term on_diagonal =
      OneHot(Positions(builder, shape, last) + builder.Integer(offset), shape, last + 1);
  return IfEqual(on_diagonal, 0.0, Converted(builder.Constant(padding), x.dtype()), row);
}

}  // namespace

Outcome DiagRule(Context& call) {
  const Tensor x = call.tensor("x");
  const int64_t offset = call.integer("offset");
  if (x.rank() != 1 && x.rank() != 2) return NotSupported("neither a vector nor a matrix");
  call.Describe({"x"}, forms::Diag{.offset = offset, .padding = call.single("value")});
  if (x.rank() == 1) return call.New(x.dtype, Shape(2, x.shape[0] + std::abs(offset)));
  ASSIGN_OR_RETURN(const Size length, LengthOfDiagonal(call, x.shape[0], x.shape[1], offset));
  return call.New(x.dtype, {length});
}

Lowered LowerDiag(Site& site, const forms::Diag& form) {
  const Term x = site[0];
  if (x.rank() == 1) return Embedded(x, form.offset, form.padding);
  return Stepped(Flattened(x, {form.offset, 0, 1}), x.shape()[1], form.offset,
                 site.ResultShape()[0]);
}

// Also of `trace`.
Outcome DiagonalRule(Context& call) {
  const Tensor x = call.tensor("x");
  ASSIGN_OR_RETURN(const forms::Diagonal form, DiagonalOf(call, x.rank()));
  ASSIGN_OR_RETURN(const Size length,
                   LengthOfDiagonal(call, x.shape[form.first], x.shape[form.second], form.offset));
  Shape shape = Permuted(x.shape, MatricesLast(form, x.rank()));
  shape.resize(x.rank() - 2);
  call.Describe({"x"}, form);
  if (Spells(call, Kind::kTrace)) {
    // The lowering needs the length, and its result does not tell.
    call.op().form.operands.push_back(call.OperandOf(Argument::Of(length)));
    return call.New(x.dtype, std::move(shape));
  }
  shape.push_back(length);
  return call.MayView(x, std::move(shape));
}

Lowered LowerDiagonal(Site& site, const forms::Diagonal& form) {
  const Term x = site[0];
  return Stepped(Flattened(x, form), x.shape()[form.second], form.offset,
                 site.ResultShape().back());
}

Lowered LowerTrace(Site& site, const forms::Diagonal& form) {
  const Term x = site[0];
  const Term diagonals = Stepped(Flattened(x, form), x.shape()[form.second], form.offset,
                                 site[1].node().as<Scalar>().integer);
  return Reshape(Sum(diagonals, {x.rank() - 2}), site.ResultShape());
}

// Paddle gives it no gradient.
Outcome EmbedDiagonalRule(Context& call) {
  Tensor x = call.tensor("x");
  if (x.rank() == 0) return NotSupported("a tensor without axes");
  ASSIGN_OR_RETURN(const forms::Diagonal form, DiagonalOf(call, x.rank() + 1));
  x.shape.back() = x.shape.back() + std::abs(form.offset);
  x.shape.push_back(x.shape.back());
  call.Describe({"x"}, form);
  return call.New(x.dtype, Permuted(x.shape, Inverse(MatricesLast(form, x.rank()))));
}

Lowered LowerEmbedDiagonal(Site& site, const forms::Diagonal& form) {
  const Term matrices = Embedded(site[0], form.offset, 0);
  return Transpose(matrices, Inverse(MatricesLast(form, matrices.rank())));
}

}  // namespace sotd::ops
