// Elementary functions.

#include <cfloat>
#include <cmath>
#include <numbers>

#include "translator/compiler/lowering/ops/families.h"

namespace sotd::compiler {
namespace {

template <Term (*kTest)(Term)>
Results Predicate(Site& site) {
  return {kTest(site[0])};
}

Term IsNan(Term x) { return IfEqual(x, x, 0.0, 1.0); }
Term IsInfinite(Term x) { return IfEqual(Abs(x), HUGE_VAL, 1.0, 0.0); }
Term IsFinite(Term x) { return IfLess(Abs(x), HUGE_VAL, 1.0, 0.0); }

// A function that is constant in pieces gives zeros, whatever the gradient of its result is.
Term InSteps(Term y, Term x) { return x.builder->WithGradient(y, x, Zeros); }

Term FloorOf(Term x) { return InSteps(Floor(x), x); }
Term Ceiling(Term x) { return InSteps(-Floor(-x), x); }
Term SignOf(Term x) { return InSteps(Sign(x), x); }

Results RoundOp(Site& site) {
  if (site.Int("decimals") != 0 || site.Real("decimals") != 0) return {};
  return {Round(site[0])};
}

Term Log2(Term x) {
  return WithSlope(Pointwise(Primitive::kLog2, {x}), x, 1.0 / (x * std::numbers::ln2));
}

Term Log10(Term x) {
  return WithSlope(Pointwise(Primitive::kLog10, {x}), x, 1.0 / (x * std::numbers::ln10));
}

// The quotient makes up for the rounding of 1 + x.
Term Log1p(Term x) {
  const Term sum = x + 1.0;
  const Term y = IfEqual(sum, 1.0, x, IfEqual(x, HUGE_VAL, x, Log(sum) * (x / (sum - 1.0))));
  return WithSlope(y, x, 1.0 / sum);
}

Term ExpOf(Term x) {
  const Term y = Exp(ByPaddleLanes(IfLess(x, kLeastExponent, kLeastExponent, x), x));
  return WithSlope(y, x, y);
}

Term Expm1(Term x) {
  const Term half = Tanh(x * 0.5);
  const Term y = IfLess(Abs(x), 1.0, half * 2.0 / (1.0 - half), Exp(x) - 1.0);
  return x.builder->WithGradient(y, x, [=](Term dy) { return dy * y + dy; });
}

// Paddle's vectors multiply x by an estimate of its inverse root, which takes a subnormal number
// for zero.
Term SqrtOf(Term x) {
  const Term tiny = IfLess(x, 0.0, HUGE_VAL, 0.0);
  const Term root = Sqrt(x);
  const Term y =
      ByPaddleLanes(IfLess(Abs(x), FLT_MIN, tiny, IfEqual(x, HUGE_VAL, NAN, root)), root);
  return x.builder->WithGradient(y, x, [=](Term dy) { return dy * 0.5 / y; });
}

Term Rsqrt(Term x) {
  const Term y = 1.0 / Sqrt(ByPaddleLanes(IfLess(Abs(x), FLT_MIN, x * 0.0, x), x));
  return WithSlope(y, x, y * y * y * -0.5);
}

Term Reciprocal(Term x) {
  const Term y = 1.0 / x;
  return WithSlope(y, x, -(y * y));
}

Term Square(Term x) {
  return x.builder->WithGradient(x * x, x, [=](Term dy) { return dy * 2.0 * x; });
}

}  // namespace

Lowerings FunctionLowerings() {
  return {
      {"abs", Unary<Abs>},
      {"sign", Unary<SignOf>},
      {"sqrt", Unary<SqrtOf>},
      {"rsqrt", Unary<Rsqrt>},
      {"reciprocal", Unary<Reciprocal>},
      {"square", Unary<Square>},
      {"exp", Unary<ExpOf>},
      {"expm1", Unary<Expm1>},
      {"log", Unary<Log>},
      {"log2", Unary<Log2>},
      {"log10", Unary<Log10>},
      {"log1p", Unary<Log1p>},
      {"sin", Unary<Sin>},
      {"cos", Unary<Cos>},
      {"tanh", Unary<Tanh>},
      {"erf", Unary<Erf>},
      {"floor", Unary<FloorOf>},
      {"ceil", Unary<Ceiling>},
      {"round", RoundOp},
      {"isnan", Predicate<IsNan>},
      {"isinf", Predicate<IsInfinite>},
      {"isfinite", Predicate<IsFinite>},
  };
}

}  // namespace sotd::compiler
