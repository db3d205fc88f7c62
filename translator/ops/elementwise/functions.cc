// Elementary functions.

#include <cfloat>
#include <cmath>
#include <numbers>

#include "translator/ops/family.h"

namespace sotd::ops {
namespace {

// A function that is constant in pieces gives zeros, whatever the gradient of its result is.
Term InSteps(Term y, Term x) { return x.builder->WithGradient(y, x, Zeros); }

}  // namespace

Outcome MapRule(Context& call) { return Mapped(call); }

// Integers become float32 first.
Outcome MapToFloatRule(Context& call) {
  Tensor x = call.tensor("x");
  call.Describe({"x"});
  return call.New(IsInteger(x.dtype) ? DType::kFloat32 : x.dtype, std::move(x.shape));
}

Term LowerAbs(Term x) { return Abs(x); }
Term LowerLog(Term x) { return Log(x); }
Term LowerSin(Term x) { return Sin(x); }
Term LowerCos(Term x) { return Cos(x); }
Term LowerTanh(Term x) { return Tanh(x); }
Term LowerErf(Term x) { return Erf(x); }

Term LowerSign(Term x) { return InSteps(Sign(x), x); }
Term LowerFloor(Term x) { return InSteps(Floor(x), x); }
Term LowerCeil(Term x) { return InSteps(-Floor(-x), x); }

Outcome RoundRule(Context& call) {
  return Mapped(call, forms::Round{.decimals = call.integer("decimals")});
}

Lowered LowerRound(Site& site, const forms::Round& form) {
  if (form.decimals != 0) return Refuse("it keeps decimals");
  return Round(site[0]);
}

Term LowerSquare(Term x) {
  return x.builder->WithGradient(x * x, x, [=](Term dy) { return dy * 2.0 * x; });
}

Term LowerReciprocal(Term x) {
  const Term y = 1.0 / x;
  return WithSlope(y, x, -(y * y));
}

// Paddle's vectors of floats multiply x by an estimate of its inverse root, which takes a subnormal
// number for zero.
Term LowerSqrt(Term x) {
  if (IsDouble(x)) return Sqrt(x);
  const Term tiny = IfLess(x, 0.0, HUGE_VAL, 0.0);
  const Term root = Sqrt(x);
  const Term y =
      ByPaddleLanes(IfLess(Abs(x), FLT_MIN, tiny, IfEqual(x, HUGE_VAL, NAN, root)), root);
  return x.builder->WithGradient(y, x, [=](Term dy) { return dy * 0.5 / y; });
}

Term LowerRsqrt(Term x) {
  const Term y =
      1.0 / Sqrt(IsDouble(x) ? x : ByPaddleLanes(IfLess(Abs(x), FLT_MIN, x * 0.0, x), x));
  return WithSlope(y, x, y * y * y * -0.5);
}

Term LowerExp(Term x) {
  const double least = LeastExponentOf(x);
  const Term y = Exp(ByPaddleLanes(IfLess(x, least, least, x), x));
  return WithSlope(y, x, y);
}

Term LowerExpm1(Term x) {
  const Term half = Tanh(x * 0.5);
  const Term y = IfLess(Abs(x), 1.0, half * 2.0 / (1.0 - half), Exp(x) - 1.0);
  return x.builder->WithGradient(y, x, [=](Term dy) { return dy * y + dy; });
}

Term LowerAtan(Term x) {
  return x.builder->WithGradient(Pointwise(Primitive::kAtan, {x}), x,
                                 [=](Term dy) { return dy / (1.0 + x * x); });
}

// The exponentials cancel near zero, where the Taylor series serves. Half of e^|x| stays finite for
// longer than e^|x|, so the exponent is shifted: by more than log 2, and by so short a number that
// the difference is exact. For this one, the factor that makes up for it is nearly a float too.
Term LowerSinh(Term x) {
  constexpr double kShift = 0.8125;
  const Term square = x * x;
  const int last = IsDouble(x) ? 19 : 9;
  Term series = x.builder->Constant(1 / std::tgamma(last + 1));
  for (int n = last - 2; n >= 3; n -= 2) series = 1 / std::tgamma(n + 1) + square * series;
  const Term rising = Exp(Abs(x) - kShift) * (std::exp(kShift) / 2);
  const Term falling = 0.25 / rising;
  const Term far = IfLess(x, 0.0, falling - rising, rising - falling);
  return WithSlope(IfLess(Abs(x), 1.0, x + x * square * series, far), x, rising + falling);
}

Term LowerLog2(Term x) {
  return WithSlope(Pointwise(Primitive::kLog2, {x}), x, 1.0 / (x * std::numbers::ln2));
}

Term LowerLog10(Term x) {
  return WithSlope(Pointwise(Primitive::kLog10, {x}), x, 1.0 / (x * std::numbers::ln10));
}

// The quotient makes up for the rounding of 1 + x.
Term LowerLog1p(Term x) {
  const Term sum = x + 1.0;
  const Term y = IfEqual(sum, 1.0, x, IfEqual(x, HUGE_VAL, x, Log(sum) * (x / (sum - 1.0))));
  return WithSlope(y, x, 1.0 / sum);
}

}  // namespace sotd::ops
