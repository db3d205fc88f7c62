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

// Paddle has three kernels for this function. Their slopes fail in different ways far from zero.
Term Silu(Term x) {
  const Term power = Exp(-x);
  const Term gate = 1.0 / (1.0 + power);
  const double least = std::exp(kLeastExponent);
  const Term floored = ByPaddleLanes(IfLess(power, least, least, power), power);
  return WithSlope(x * gate, x, gate * (1.0 + x * floored * gate));
}

Term Swish(Term x) {
  const Term gate = Sigmoid(x);
  const Term y = x * gate;
  return WithSlope(y, x, y + gate * (1.0 - y));
}

Term GateOfSwiglu(Term x) {
  const Term gate = Sigmoid(x);
  return WithSlope(x * gate, x, gate * (1.0 + x - x * gate));
}

Term HardSwish(Term x) {
  const Term ramp = IfLess(-3.0, x, 1.0, 0.0) * ((x + x) * (1.0 / 6) + 0.5);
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
  const Term twice_share = Erf(x * (1 / std::numbers::sqrt2)) + 1.0;
  const Term density = Exp(x * x * -0.5) * (std::numbers::inv_sqrtpi / std::numbers::sqrt2);
  return {WithSlope(x * twice_share * 0.5, x, twice_share * 0.5 + x * density)};
}

Results Swiglu(Site& site) {
  const Term x = site[0];
  if (site.operands[1]) return {GateOfSwiglu(x) * site[1]};
  const Size& half = site.ResultShape().back();
  return {GateOfSwiglu(Slice(x, x.rank() - 1, 0, half)) * Slice(x, x.rank() - 1, half, half)};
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
  const Term y = IfLess(x, 0.0, (Exp(x) - 1.0) * alpha, x);
  if (!(alpha > 0)) return {};
  return {WithSlope(y, x, IfLess(0.0, y, 1.0, y + alpha))};
}

// Paddle adds 1 before it takes a logarithm, so these three reach zero early.
Results Softplus(Site& site) {
  const Term x = site[0];
  const double beta = site.Real("beta");
  const double threshold = site.Real("threshold");
  const Term scaled = x * beta;
  const Term y = IfLess(threshold, scaled, x, Log(1.0 + Exp(scaled)) / beta);
  return {WithSlope(y, x, IfLess(threshold, scaled, 1.0, Sigmoid(scaled)))};
}

Results Mish(Site& site) {
  const Term x = site[0];
  const Term soft = IfLess(site.Real("threshold"), x, x, Log(1.0 + Exp(x)));
  const Term gate = Tanh(soft);
  return {WithSlope(x * gate, x, gate + x * (1.0 - gate * gate) * (1.0 - Exp(-soft)))};
}

Term LogSigmoid(Term x) {
  const Term y = IfLess(x, 0.0, x, 0.0) - Log(1.0 + Exp(-Abs(x)));
  const auto unless_lowest = [=](Term value) { return IfEqual(x, -HUGE_VAL, NAN, value); };
  return WithSlope(unless_lowest(y), x, unless_lowest(Sigmoid(-x)));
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
      {"swish", Unary<Swish>},
      {"swiglu", Swiglu},
      {"gelu", Gelu},
      {"mish", Mish},
      {"softplus", Softplus},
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
