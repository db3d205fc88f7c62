// Elementary functions.

#include <cfloat>
#include <cmath>
#include <numbers>

#include "translator/ops/family.h"

namespace sotd::ops {
namespace {

// Of a function that is constant in pieces. Paddle multiplies the gradient by zero, so NaN stays.
Term InSteps(Term y, Term x) { return WithSlope(y, x, x.builder->Constant(0)); }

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
Term LowerTanh(Term x) { return Tanh(x); }
Term LowerErf(Term x) { return Erf(x); }

Term LowerSign(Term x) { return InSteps(Sign(x), x); }
Term LowerFloor(Term x) { return InSteps(Floor(x), x); }
Term LowerCeil(Term x) { return InSteps(-Floor(-x), x); }

Term LowerTruncate(Term x) {
  return x.builder->WithGradient(IfLess(x, 0.0, -Floor(-x), Floor(x)), x, Zeros);
}

Outcome RoundRule(Context& call) {
  return Mapped(call, forms::Round{.decimals = call.integer("decimals")});
}

Lowered LowerRound(Site& site, const forms::Round& form) {
  if (form.decimals != 0) return Refuse("it keeps decimals");
  return InSteps(Round(site[0]), site[0]);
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

Term LowerLog2(Term x) {
  return WithSlope(Pointwise(Primitive::kLog2, {x}), x, 1.0 / (x * std::numbers::ln2));
}

Term LowerLog10(Term x) {
  return WithSlope(Pointwise(Primitive::kLog10, {x}), x, 1.0 / (x * std::numbers::ln10));
}

Term LowerLog1p(Term x) { return WithSlope(Log1p(x), x, 1.0 / (x + 1.0)); }

Outcome ScaledTanhRule(Context& call) {
  return Mapped(call,
                forms::ScaledTanh{.inner = call.single("inner"), .outer = call.single("outer")});
}

Lowered LowerScaledTanh(Site& site, const forms::ScaledTanh& form) {
  return Tanh(site[0] * form.inner) * form.outer;
}

Outcome LogitRule(Context& call) { return Mapped(call, forms::Logit{.epsilon = call.real("eps")}); }

Lowered LowerLogit(Site& site, const forms::Logit& form) {
  const Term x = site[0];
  const double low = form.epsilon;
  if (!(low >= 0 && low <= 0.5)) return Refuse("its bounds are not in order");
  const Term p = low == 0 ? x : Clamp(x, low, 1 - low);
  const double beyond = low == 0 ? NAN : 0;
  return site.builder.WithGradient(Log(p / (1.0 - p)), x, [=](Term dy) {
    return IfLess(x, low, beyond, IfLess(1 - low, x, beyond, dy * (1.0 / ((1.0 - x) * x))));
  });
}

}  // namespace sotd::ops
