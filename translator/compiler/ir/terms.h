#pragma once

// The shape rule of each primitive, as functions and operators that read like NumPy. They trust
// that the shapes fit, though two sizes that must agree may be different expressions.

#include <variant>
#include <vector>

#include "translator/compiler/ir/builder.h"

namespace sotd::compiler {

Term StopGradient(Term x);
// `y`, whose gradient takes its usual path and also goes to `source`, by `rule`.
Term WithExtraGradient(Term y, Term source, GradientRule rule);

// `x` with another expression for the size of an axis. The graph requires that both agree.
Term Resized(Term x, int64_t axis, const Size& size);
// May add leading axes.
Term Broadcast(Term x, const Shape& shape);
Term Transpose(Term x, const Dims& permutation);
Term SwapLastAxes(Term x);
Term Reshape(Term x, const Shape& shape);
Term Slice(Term x, int64_t axis, const Size& start, const Size& size, int64_t step = 1);
Term Flip(Term x, int64_t axis);
Term Concat(const std::vector<Term>& parts, int64_t axis);
Term PaddedWithValue(Term x, int64_t axis, const Size& before, const Size& after, Term value);

Term Converted(Term x, DType dtype);
// The term, as a node that is equal to no other, so that nothing made of it is shared.
inline Term Distinct(Term x) {
  return x.builder->WithGradient(x, x, [](Term dy) { return dy; });
}

// The operands broadcast. At least one of them is a term. Integers become floats where they meet
// a float or a fraction, and in division and the elementary functions. Floats become doubles
// likewise.
using TermOrNumber = std::variant<Term, double>;
Term Pointwise(Primitive primitive, const std::vector<Term>& operands);
Term operator+(TermOrNumber a, TermOrNumber b);
Term operator-(TermOrNumber a, TermOrNumber b);
Term operator*(TermOrNumber a, TermOrNumber b);
Term operator/(TermOrNumber a, TermOrNumber b);
Term IfLess(TermOrNumber a, TermOrNumber b, TermOrNumber then, TermOrNumber otherwise);
Term IfLessEqual(TermOrNumber a, TermOrNumber b, TermOrNumber then, TermOrNumber otherwise);
Term IfEqual(TermOrNumber a, TermOrNumber b, TermOrNumber then, TermOrNumber otherwise);
inline Term operator-(Term x) { return x * -1.0; }
inline Term Copy(Term x) { return Pointwise(Primitive::kCopy, {x}); }
inline Term Abs(Term x) { return Pointwise(Primitive::kAbs, {x}); }
inline Term FloorDivide(Term a, Term b) { return Pointwise(Primitive::kFloorDivide, {a, b}); }
inline Term Round(Term x) { return Pointwise(Primitive::kRound, {x}); }
Term Floor(Term x);
inline Term Power(Term x, Term y) { return Pointwise(Primitive::kPower, {x, y}); }
inline Term Sin(Term x) { return Pointwise(Primitive::kSin, {x}); }
inline Term Cos(Term x) { return Pointwise(Primitive::kCos, {x}); }
inline Term Sqrt(Term x) { return Pointwise(Primitive::kSqrt, {x}); }
inline Term Exp(Term x) { return Pointwise(Primitive::kExp, {x}); }
inline Term Log(Term x) { return Pointwise(Primitive::kLog, {x}); }
inline Term Tanh(Term x) { return Pointwise(Primitive::kTanh, {x}); }
inline Term Erf(Term x) { return Pointwise(Primitive::kErf, {x}); }
inline Term Sigmoid(Term x) { return Pointwise(Primitive::kSigmoid, {x}); }

// The axes are sorted.
Term Sum(Term x, const Dims& axes);
Term Mean(Term x, const Dims& axes);
Term Max(Term x, const Dims& axes);

Term CumulativeSum(Term x, int64_t axis);
Term CumulativeProduct(Term x, int64_t axis);
// The positions of the first `count` elements in that order.
Term Order(Term x, int64_t axis, const Size& count, bool descending, Ordering ordering);
// A list of the row-major positions at which x is not zero. The call fails unless that is `count`.
Term NonzeroPositions(Term x, const Size& count);

// The position of each element on an axis, with size 1 on the others.
Term Positions(Builder& builder, const Shape& shape, int64_t axis);
Term CheckedIndices(Term indices, const Size& size, bool may_be_negative);
// For each index, the position of the first that equals it, in row-major order.
Term FirstEqual(Term indices);
// The indices have the table's rank, and are valid. The two broadcast on the other axes.
Term Gather(Term table, Term indices, int64_t axis);
// Zeros with `size` on the axis, to which each value is added at its index.
Term ScatterAdd(Term values, Term indices, int64_t axis, const Size& size);
// The same, but each value replaces the ones before it.
Term Scatter(Term values, Term indices, int64_t axis, const Size& size);
// The same of floats, from minus infinity. A value replaces one that is not greater, as NaN is not.
Term ScatterMax(Term values, Term indices, int64_t axis, const Size& size);
// Puts each row at its index. The other rows are not set, so the result must overwrite an input.
Term PlaceRows(Term values, Term indices, const Size& size);

// No path reaches the first two states. Passes no gradient on.
Term Trellis(Term scores, Term skips);

Term MatMul(Term left, Term right);
// Passes no gradient on by itself.
Term Recurrent(Primitive primitive, Cell cell, const std::vector<Term>& operands,
               const Shape& shape);
// Of a pool whose windows a second operand describes.
Term Pooled(Primitive primitive, Term image, Term windows, const Shape& shape);
Term Windowed(Primitive primitive, const std::vector<Term>& operands, const Window& window,
              const Shape& shape);

}  // namespace sotd::compiler
