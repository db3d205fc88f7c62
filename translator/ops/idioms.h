#pragma once

// Compositions of primitives that the lowerings of several families share.

#include "translator/ops/site.h"

namespace sotd::ops {

// 1 where x is not zero, else 0.
inline Term Truth(Term x) { return IfEqual(x, 0.0, 0.0, 1.0); }

// In these two, NaN stays NaN.
inline Term Sign(Term x) { return IfLess(x, 0.0, -1.0, IfLess(0.0, x, 1.0, Abs(x))); }
inline Term Clamp(Term x, TermOrNumber low, TermOrNumber high) {
  return IfLess(x, low, low, IfLess(high, x, high, x));
}

// `y`, whose derivative by `x` is `slope`. The slope is dead code unless a gradient needs it.
inline Term WithSlope(Term y, Term x, Term slope) {
  return x.builder->WithGradient(y, x, [slope](Term dy) { return dy * slope; });
}

// `y`, with the gradient of another way to compute it.
inline Term WithGradientOf(Term y, Term other) {
  return y.builder->WithGradient(y, other, [](Term dy) { return dy; });
}

// A gradient rule. An operand that gets zeros differs from one that gets nothing.
inline Term Zeros(Term gradient) { return gradient.builder->Constant(0); }

// Paddle's kernels take whole vectors of this many floats, and then the rest one by one. The two
// ways differ at the edges of their range.
inline constexpr int64_t kPaddleLanes = 8;
// For each element of a tensor, whichever of the two its position gets.
Term ByPaddleLanes(Term in_vectors, Term in_rest);
// In its vectors the exponential falls no further, so a program can divide by it.
inline constexpr double kLeastExponent = -88.723;

// 1 where the position on the axis of `shape` is the index, else 0.
Term OneHot(Term indices, const Shape& shape, int64_t axis);

// The first such position. NaN and minus infinity never win.
Term PositionOfMax(Term x, int64_t axis);

// All the indices, along one axis of a tensor of that rank.
Term AlongAxis(Term indices, int64_t rank, int64_t axis);
// The same for an axis of `x`, against which they are checked.
Term CheckedAlong(Term x, int64_t axis, Term indices, bool may_be_negative);

struct Rows {
  Term table;    // A matrix.
  Term indices;  // A column.
};
// The last axis of `positions` holds positions on the first axes of `x`.
Rows RowsAtPositions(Term x, Term positions);

Term PaddedWithValue(Term x, int64_t axis, const Size& before, const Size& after, Term value);

}  // namespace sotd::ops
