// Elementary functions and activations.

#include <cmath>
#include <numbers>

#include "translator/compiler/lowering/site.h"

namespace sotd::compiler {
namespace {

template <Term (*kFunction)(Term)>
Results Unary(Site& site) {
  return {kFunction(site.AsResult(0))};
}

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
Term Sign(Term x) { return InSteps(IfLess(x, 0.0, -1.0, IfLess(0.0, x, 1.0, Abs(x))), x); }

Results RoundOp(Site& site) {
  if (site.Int("decimals") != 0 || site.Real("decimals") != 0) return {};
  return {Round(site[0])};
}

Term Log2(Term x) { return Log(x) * std::numbers::log2e; }
Term Log10(Term x) { return Log(x) * std::numbers::log10e; }

// The quotient makes up for the rounding of 1 + x.
Term Log1p(Term x) {
  const Term sum = x + 1.0;
  const Term y = IfEqual(sum, 1.0, x, IfEqual(x, HUGE_VAL, x, Log(sum) * (x / (sum - 1.0))));
  return WithSlope(y, x, 1.0 / sum);
}

Term Expm1(Term x) {
  const Term power = Exp(x);
  const Term half = Tanh(x * 0.5);
  return WithSlope(IfLess(Abs(x), 1.0, half * 2.0 / (1.0 - half), power - 1.0), x, power);
}

// 1 strictly between the bounds, else 0.
Term IsBetween(Term x, TermOrNumber low, TermOrNumber high) {
  return IfLess(low, x, IfLess(x, high, 1.0, 0.0), 0.0);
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

Term Relu(Term x) {
  const Term y = IfLess(0.0, x, x, 0.0);
  return WithSlope(y, x, IfLess(0.0, y, 1.0, 0.0));
}

Term Relu6(Term x) {
  const Term y = Clamp(x, 0.0, 6.0);
  return WithSlope(y, x, IsBetween(y, 0.0, 6.0));
}

Term Silu(Term x) {
  const Term gate = Sigmoid(x);
  return WithSlope(x * gate, x, gate * (1.0 + x * (1.0 - gate)));
}

Term HardSwish(Term x) {
  const Term ramp = IfLess(-3.0, x, 1.0, 0.0) * (x * (1.0 / 3) + 0.5);
  const Term is_low = IfLess(x, 3.0, 1.0, 0.0);
  return WithSlope(Clamp(x + 3.0, 0.0, 6.0) * x * (1.0 / 6), x, ramp * is_low + (1.0 - is_low));
}

Results HardSigmoid(Site& site) {
  const double slope = site.Real("slope");
  const Term y = Clamp(site[0] * slope + site.Real("offset"), 0.0, 1.0);
  return {WithSlope(y, site[0], IsBetween(y, 0.0, 1.0) * slope)};
}

Results HardTanh(Site& site) {
  const double low = site.Real("min");
  const double high = site.Real("max");
  if (!(low <= high)) return {};
  return {WithSlope(Clamp(site[0], low, high), site[0], IsBetween(site[0], low, high))};
}

Results LeakyRelu(Site& site) {
  const Term x = site[0];
  const double slope = site.Real("negative_slope");
  if (!(slope > 0 && slope < 1)) return {};
  const Term derivative = IfLess(x, 0.0, slope, IfLessEqual(0.0, x, 1.0, 0.0));
  return {WithSlope(IfLess(x, 0.0, x * slope, x), x, derivative)};
}

Results Gelu(Site& site) {
  const Term x = site[0];
  if (site.Flag("approximate")) {
    constexpr double kScale = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
    constexpr double kCubic = 0.044715;
    const Term t = Tanh(x * (x * x * (kScale * kCubic) + kScale));
    const Term inner_slope = x * x * (3 * kScale * kCubic) + kScale;
    const Term share = (t + 1.0) * 0.5;
    return {WithSlope(x * share, x, share + x * (1.0 - t * t) * inner_slope * 0.5)};
  }
  const Term share = (Erf(x * (1 / std::numbers::sqrt2)) + 1.0) * 0.5;
  const Term density = Exp(x * x * -0.5) * (std::numbers::inv_sqrtpi / std::numbers::sqrt2);
  return {WithSlope(x * share, x, share + x * density)};
}

Results Swiglu(Site& site) {
  const Term x = site[0];
  if (site.operands[1]) return {Silu(x) * site[1]};
  const Size& half = site.ResultShape().back();
  return {Silu(Slice(x, x.rank() - 1, 0, half)) * Slice(x, x.rank() - 1, half, half)};
}

Results Prelu(Site& site) {
  const Term x = site[0];
  Shape shape(x.rank(), 1);
  const Size count = CountOf(site[1].shape());
  if (count != 1) shape[site.Flag("channels_last") ? x.rank() - 1 : 1] = count;
  return {IfLess(0.0, x, x, x * Reshape(site[1], shape))};
}

Results Elu(Site& site) {
  const Term x = site[0];
  const double alpha = site.Real("alpha");
  const Term y = IfLess(0.0, x, x, (Exp(x) - 1.0) * alpha);
  if (!(alpha > 0)) return {};
  return {WithSlope(y, x, IfLess(0.0, y, 1.0, y + alpha))};
}

Term Softplus(Term x, double beta, double threshold) {
  const Term scaled = x * beta;
  const Term y = IfLess(threshold, scaled, x, Log1p(Exp(scaled)) / beta);
  return WithSlope(y, x, IfLess(threshold, scaled, 1.0, Sigmoid(scaled)));
}

Results SoftplusOp(Site& site) {
  return {Softplus(site[0], site.Real("beta"), site.Real("threshold"))};
}

Results Mish(Site& site) { return {site[0] * Tanh(Softplus(site[0], 1, site.Real("threshold")))}; }

Term LogSigmoid(Term x) {
  return WithSlope(IfLess(x, 0.0, x, 0.0) - Log1p(Exp(-Abs(x))), x, Sigmoid(-x));
}

}  // namespace

Lowerings FunctionLowerings() {
  return {
      {"abs", Unary<Abs>},
      {"sqrt", Unary<Sqrt>},
      {"rsqrt", Unary<Rsqrt>},
      {"reciprocal", Unary<Reciprocal>},
      {"square", Unary<Square>},
      {"exp", Unary<Exp>},
      {"log", Unary<Log>},
      {"tanh", Unary<Tanh>},
      {"erf", Unary<Erf>},
      {"sigmoid", Unary<Sigmoid>},
      {"relu", Unary<Relu>},
      {"relu6", Unary<Relu6>},
      {"silu", Unary<Silu>},
      {"hardswish", Unary<HardSwish>},
      {"hardsigmoid", HardSigmoid},
      {"hardtanh", HardTanh},
      {"leaky_relu", LeakyRelu},
      {"gelu", Gelu},
      {"sin", Unary<Sin>},
      {"cos", Unary<Cos>},
      {"log2", Unary<Log2>},
      {"log10", Unary<Log10>},
      {"log1p", Unary<Log1p>},
      {"expm1", Unary<Expm1>},
      {"floor", Unary<FloorOf>},
      {"ceil", Unary<Ceiling>},
      {"sign", Unary<Sign>},
      {"round", RoundOp},
      {"isnan", Predicate<IsNan>},
      {"isinf", Predicate<IsInfinite>},
      {"isfinite", Predicate<IsFinite>},
      {"swiglu", Swiglu},
      {"prelu", Prelu},
      {"elu", Elu},
      {"softplus", SoftplusOp},
      {"mish", Mish},
      {"logsigmoid", Unary<LogSigmoid>},
  };
}

}  // namespace sotd::compiler
