// Elementary functions.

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

Term Log2(Term x) { return Log(x) * std::numbers::log2e; }
Term Log10(Term x) { return Log(x) * std::numbers::log10e; }

Term Expm1(Term x) {
  const Term power = Exp(x);
  const Term half = Tanh(x * 0.5);
  return WithSlope(IfLess(Abs(x), 1.0, half * 2.0 / (1.0 - half), power - 1.0), x, power);
}

Term Rsqrt(Term x) {
  const Term y = 1.0 / Sqrt(x);
  return WithSlope(y, x, y * y * y * -0.5);
}

Term Reciprocal(Term x) {
  const Term y = 1.0 / x;
  return WithSlope(y, x, -(y * y));
}

Term Square(Term x) { return WithSlope(x * x, x, x * 2.0); }

}  // namespace

Lowerings FunctionLowerings() {
  return {
      {"abs", Unary<Abs>},
      {"sign", Unary<SignOf>},
      {"sqrt", Unary<Sqrt>},
      {"rsqrt", Unary<Rsqrt>},
      {"reciprocal", Unary<Reciprocal>},
      {"square", Unary<Square>},
      {"exp", Unary<Exp>},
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
