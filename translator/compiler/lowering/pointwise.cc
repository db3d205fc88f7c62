// Arithmetic, comparisons and activations.

#include <cmath>
#include <numbers>

#include "translator/compiler/lowering/site.h"

namespace sotd::compiler {
namespace {

constexpr double kMaxUnrolledPower = 8;

bool GivesFloats(const Site& site) { return site.op.results[0].meta.dtype == sir::DType::kFloat32; }

// Arithmetic on bools would have to saturate, so that is left to Paddle.
template <Primitive kPrimitive>
Results Arithmetic(Site& site) {
  if (!GivesFloats(site)) return {};
  return {Pointwise(kPrimitive, {site[0], site[1]})};
}

template <Term (*kFunction)(Term)>
Results Unary(Site& site) {
  if (!GivesFloats(site)) return {};
  return {kFunction(site[0])};
}

Term Truth(Term x) { return IfEqual(x, 0.0, 0.0, 1.0); }

// 1 strictly between the bounds, else 0.
Term IsBetween(Term x, TermOrNumber low, TermOrNumber high) {
  return IfLess(low, x, IfLess(x, high, 1.0, 0.0), 0.0);
}

// NaN stays NaN.
Term Clamp(Term x, TermOrNumber low, TermOrNumber high) {
  return IfLess(x, low, low, IfLess(high, x, high, x));
}

// `y`, whose derivative by `x` is `slope`. The slope is dead code unless a gradient needs it.
Term WithSlope(Term y, Term x, Term slope) {
  return x.builder->WithGradient(y, x, [slope](Term dy) { return dy * slope; });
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

Results Clip(Site& site) {
  const std::optional<double> low = site.Number(1);
  const std::optional<double> high = site.Number(2);
  if (!GivesFloats(site) || !low || !high || !(*low <= *high)) return {};
  const Term x = site[0];
  return {site.builder.WithGradient(Clamp(x, *low, *high), x, [=](Term dy) {
    return IfLessEqual(*low, x, IfLessEqual(x, *high, dy, 0.0), 0.0);
  })};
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

Term IntegerPower(Term x, int exponent) {
  Term power = x.builder->Constant(1, x.shape());
  for (int i = 0; i < std::abs(exponent); ++i) power = power * x;
  return exponent < 0 ? 1.0 / power : power;
}

Results Power(Site& site) {
  const std::optional<double> exponent = site.Number(1);
  if (!GivesFloats(site) || !exponent || *exponent == 0) return {};
  const Term x = site[0];
  if (*exponent == 0.5) {
    const Term y = IfEqual(x, -HUGE_VAL, HUGE_VAL, Abs(Sqrt(x)));
    return {WithSlope(y, x, 0.5 / y)};
  }
  if (*exponent != std::trunc(*exponent) || std::abs(*exponent) > kMaxUnrolledPower) return {};
  const int n = static_cast<int>(*exponent);
  return {WithSlope(IntegerPower(x, n), x, IntegerPower(x, n - 1) * *exponent)};
}

// NaN wins and passes no gradient. A tie shares the gradient.
template <bool kIsMaximum>
Results Extremum(Site& site) {
  if (!GivesFloats(site)) return {};
  const Term a = site[0];
  const Term b = site[1];
  const Term otherwise = IfEqual(a, b, 0.5, 0.0);
  const Term a_share = kIsMaximum ? IfLess(b, a, 1.0, otherwise) : IfLess(a, b, 1.0, otherwise);
  const Term b_share = kIsMaximum ? IfLess(a, b, 1.0, otherwise) : IfLess(b, a, 1.0, otherwise);
  const Term y = IfEqual(b, b, kIsMaximum ? IfLess(a, b, b, a) : IfLess(b, a, b, a), b);
  return {WithExtraGradient(WithSlope(y, Broadcast(a, y.shape()), a_share), Broadcast(b, y.shape()),
                            [=](Term dy) { return dy * b_share; })};
}

Results Scale(Site& site) {
  if (!GivesFloats(site) || site.op.form.operands[1].is_tensor() ||
      site.op.form.operands[2].is_tensor())
    return {};
  if (site.Flag("bias_after_scale")) return {site[0] * site[1] + site[2]};
  return {(site[0] + site[2]) * site[1]};
}

Results Cast(Site& site) { return {GivesFloats(site) ? site[0] : Truth(site[0])}; }

// Paddle takes floats as equal if they are this close.
Term IsEqual(Term a, Term b) {
  constexpr double kTolerance = 1e-8;
  return IfEqual(a, b, 1.0, IfLess(Abs(a - b), kTolerance, 1.0, 0.0));
}

template <Term (*kTest)(Term, Term)>
Results Comparison(Site& site) {
  // A number is converted to the type of the comparison, which only float32 does for free.
  if (site.op.form.Get<std::string>("dtype") != "float32") return {};
  return {kTest(site[0], site[1])};
}

Term IsUnequal(Term a, Term b) { return IfEqual(IsEqual(a, b), 0.0, 1.0, 0.0); }
Term IsLess(Term a, Term b) { return IfLess(a, b, 1.0, 0.0); }
Term IsAtMost(Term a, Term b) { return IfLessEqual(a, b, 1.0, 0.0); }
Term IsGreater(Term a, Term b) { return IsLess(b, a); }
Term IsAtLeast(Term a, Term b) { return IsAtMost(b, a); }

Results And(Site& site) { return {IfEqual(site[0], 0.0, 0.0, Truth(site[1]))}; }
Results Or(Site& site) { return {IfEqual(site[0], 0.0, Truth(site[1]), 1.0)}; }
Results Xor(Site& site) { return {IfEqual(Truth(site[0]), Truth(site[1]), 0.0, 1.0)}; }
Results Not(Site& site) { return {IfEqual(site[0], 0.0, 1.0, 0.0)}; }
Results Where(Site& site) { return {IfEqual(site[0], 0.0, site[2], site[1])}; }

Results Dropout(Site& site) {
  const Term x = site[0];
  const double kept = 1.0F - static_cast<float>(site.Real("p"));
  if (!site.Flag("training")) return {site.Flag("upscale") ? x : x * kept};
  if (!site.draw) return {};
  const Term factor = *site.draw;
  return {WithSlope(IfEqual(factor, 0.0, 0.0, x * factor), x, factor)};
}

}  // namespace

Lowerings PointwiseLowerings() {
  return {
      {"add", Arithmetic<Primitive::kAdd>},
      {"subtract", Arithmetic<Primitive::kSubtract>},
      {"multiply", Arithmetic<Primitive::kMultiply>},
      {"divide", Arithmetic<Primitive::kDivide>},
      {"pow", Power},
      {"maximum", Extremum<true>},
      {"minimum", Extremum<false>},
      {"scale", Scale},
      {"clip", Clip},
      {"cast", Cast},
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
      {"equal", Comparison<IsEqual>},
      {"not_equal", Comparison<IsUnequal>},
      {"less_than", Comparison<IsLess>},
      {"less_equal", Comparison<IsAtMost>},
      {"greater_than", Comparison<IsGreater>},
      {"greater_equal", Comparison<IsAtLeast>},
      {"logical_and", And},
      {"logical_or", Or},
      {"logical_xor", Xor},
      {"logical_not", Not},
      {"bitwise_and", And},
      {"bitwise_or", Or},
      {"bitwise_xor", Xor},
      {"bitwise_not", Not},
      {"where", Where},
      {"dropout", Dropout},
  };
}

}  // namespace sotd::compiler
