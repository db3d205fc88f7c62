// Activations.

#include <cmath>
#include <numbers>

#include "translator/compiler/lowering/ops/families.h"

namespace sotd::compiler {
namespace {

// 1 strictly between the bounds, else 0.
Term IsBetween(Term x, TermOrNumber low, TermOrNumber high) {
  return IfLess(low, x, IfLess(x, high, 1.0, 0.0), 0.0);
}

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

Results Celu(Site& site) {
  const Term x = site[0];
  const double alpha = site.Real("alpha");
  if (!(alpha > 0)) return {};
  const Term power = Exp(x / alpha);
  const Term slope = IfLess(0.0, x, 1.0, 0.0) + power * IfLessEqual(x, 0.0, 1.0, 0.0);
  return {WithSlope(IfLess(x, 0.0, (power - 1.0) * alpha, x), x, slope)};
}

Results Selu(Site& site) {
  const Term x = site[0];
  const double alpha = site.Real("alpha");
  const double scale = site.Real("scale");
  const Term y = IfLessEqual(x, 0.0, Exp(x) * alpha - alpha, x) * scale;
  return {WithSlope(y, x, IfLessEqual(y, 0.0, y + alpha * scale, scale))};
}

Results HardShrink(Site& site) {
  return {site[0] * IfLessEqual(site.Real("threshold"), Abs(site[0]), 1.0, 0.0)};
}

Results SoftShrink(Site& site) {
  const Term x = site[0];
  const double edge = site.Real("threshold");
  return {IfLess(edge, x, 1.0, 0.0) * (x - edge) + IfLess(x, -edge, 1.0, 0.0) * (x + edge)};
}

Term TanhShrink(Term x) { return WithSlope(x - Tanh(x), x, Tanh(x) * Tanh(x)); }

Term SoftSign(Term x) {
  const Term divisor = Abs(x) + 1.0;
  return WithSlope(x / divisor, x, 1.0 / (divisor * divisor));
}

}  // namespace

Lowerings ActivationLowerings() {
  return {
      {"relu", Unary<Relu>},
      {"relu6", Unary<Relu6>},
      {"leaky_relu", LeakyRelu},
      {"prelu", Prelu},
      {"elu", Elu},
      {"sigmoid", Unary<Sigmoid>},
      {"logsigmoid", Unary<LogSigmoid>},
      {"silu", Unary<Silu>},
      {"swiglu", Swiglu},
      {"gelu", Gelu},
      {"mish", Mish},
      {"softplus", SoftplusOp},
      {"hardswish", Unary<HardSwish>},
      {"hardsigmoid", HardSigmoid},
      {"hardtanh", HardTanh},
      {"celu", Celu},
      {"selu", Selu},
      {"hardshrink", HardShrink},
      {"softshrink", SoftShrink},
      {"tanh_shrink", Unary<TanhShrink>},
      {"softsign", Unary<SoftSign>},
  };
}

}  // namespace sotd::compiler
