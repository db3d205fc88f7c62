#pragma once

// Compositions of primitives that the lowerings of several families share.

#include <cfloat>
#include <cmath>
#include <initializer_list>
#include <span>

#include "translator/ops/site.h"

namespace sotd::ops {

// 1 where x is not zero, else 0.
inline Term Truth(Term x) { return IfEqual(x, 0.0, 0.0, 1.0); }

// 1 or -1, also of a zero. It passes no gradient on.
inline Term SignBit(Term x) {
  return Pointwise(Primitive::kCopySign, {x.builder->Constant(1), StopGradient(x)});
}

// In these two, NaN stays NaN.
inline Term Sign(Term x) { return IfLess(x, 0.0, -1.0, IfLess(0.0, x, 1.0, Abs(x))); }
inline Term Clamp(Term x, TermOrNumber low, TermOrNumber high) {
  return IfLess(x, low, low, IfLess(high, x, high, x));
}

// The same, if it can be, as a maximum of a minimum. Each of those is one instruction.
inline Term Clamp(Term x, double low, double high) {
  const Term capped = IfLess(high, x, high, x);
  return low <= high ? IfLess(capped, low, low, capped) : IfLess(x, low, low, capped);
}

// The quotient makes up for the rounding of 1 + x.
inline Term Log1p(Term x) {
  const Term sum = x + 1.0;
  return IfEqual(sum, 1.0, x, IfEqual(x, HUGE_VAL, x, Log(sum) * (x / (sum - 1.0))));
}

// Its coefficients come from the highest power down.
inline Term Polynomial(Term x, std::initializer_list<double> coefficients) {
  Term sum = x.builder->Constant(*coefficients.begin());
  for (const double coefficient : std::span(coefficients).subspan(1)) sum = sum * x + coefficient;
  return sum;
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

inline bool IsDouble(Term x) { return x.dtype() == DType::kFloat64; }

// The operand of a function whose series is too short for doubles.
inline absl::StatusOr<Term> SingleOperand(const Site& site) {
  if (IsDouble(site[0])) return Refuse("it is only compiled for float32");
  return site[0];
}

// Paddle's kernels take whole vectors of this many floats, or half as many doubles, and then the
// rest one by one. The two ways differ at the edges of their range.
inline constexpr int64_t kPaddleLanes = 8;
// For each element of a tensor, whichever of the two its position gets.
Term ByPaddleLanes(Term in_vectors, Term in_rest);
// In its vectors the exponential falls no further, so a program can divide by it.
inline double LeastExponentOf(Term x) { return IsDouble(x) ? -709.784 : -88.723; }

// The number that a kernel gets if Paddle takes it as a C float.
inline Term AsSingle(Term x) { return Converted(Converted(x, DType::kFloat32), x.dtype()); }
inline double LowestOf(Term x) { return IsDouble(x) ? -DBL_MAX : -FLT_MAX; }

// 1 where the position on the axis of `shape` is the index, else 0.
Term OneHot(Term indices, const Shape& shape, int64_t axis);

// The first such position. NaN and minus infinity never win.
Term PositionOfMax(Term x, int64_t axis);

// Fails the call, so that Paddle gets to raise, unless all of `flaws` is zero.
void FailIfAny(Term flaws);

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

// The operands from that one on, which are numbers, as the elements of the op's first result.
absl::StatusOr<Term> ListedFrom(const Site& site, size_t first);

}  // namespace sotd::ops
