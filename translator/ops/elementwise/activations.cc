// Activations.

#include <cmath>
#include <numbers>

#include "translator/ops/family.h"

namespace sotd::ops {
namespace {

// 1 strictly between the bounds, else 0.
Term IsBetween(Term x, TermOrNumber low, TermOrNumber high) {
  return IfLess(low, x, IfLess(x, high, 1.0, 0.0), 0.0);
}

Term GateOfSwiglu(Term x) {
  const Term gate = Sigmoid(x);
  return WithSlope(x * gate, x, gate * (1.0 + x - x * gate));
}

}  // namespace

Term LowerRelu(Term x) {
  const Term y = IfLess(0.0, x, x, 0.0);
  return WithSlope(y, x, IfLess(0.0, y, 1.0, 0.0));
}

Term LowerRelu6(Term x) {
  const Term y = Clamp(x, 0.0, 6.0);
  return WithSlope(y, x, IsBetween(y, 0.0, 6.0));
}

Outcome LeakyReluRule(Context& call) {
  return Mapped(call, forms::LeakyRelu{.negative_slope = call.real("negative_slope")});
}

Lowered LowerLeakyRelu(Site& site, const forms::LeakyRelu& form) {
  const Term x = site[0];
  const double slope = form.negative_slope;
  if (!(slope > 0 && slope < 1)) return Refuse("its slope is not between 0 and 1");
  const Term derivative = IfLess(x, 0.0, slope, IfLessEqual(0.0, x, 1.0, 0.0));
  // At zero, Paddle's higher rule takes the other side.
  const Term higher = IfLessEqual(x, 0.0, slope, IfLess(0.0, x, 1.0, 0.0));
  return site.builder.WithGradient(IfLess(x, 0.0, x * slope, x), x,
                                   [=](Term dy) { return WithSlope(dy * derivative, dy, higher); });
}

Outcome PreluRule(Context& call) {
  const Tensor x = call.tensor("x");
  const Tensor slopes = call.tensor("slopes");
  RETURN_IF_ERROR(SameDType(call, x, slopes));
  const bool channels_last = call.text("format") == "NHWC";
  const bool is_per_channel = call.text("mode") == "channel" && x.rank() > 1;
  if (is_per_channel && !channels_last && call.text("format") != "NCHW") {
    return WouldRaise("an unknown data format");
  }
  const Size count = !is_per_channel ? 1 : channels_last ? x.shape.back() : x.shape[1];
  if ((!is_per_channel && call.text("mode") != "all") ||
      !call.Equal(ElementCount(slopes.shape), count)) {
    return NotSupported("such slopes");
  }
  call.Describe({"x", "slopes"}, forms::Channels{.channels_last = channels_last});
  return call.New(x.dtype, x.shape);
}

Lowered LowerPrelu(Site& site, const forms::Channels& form) {
  const Term x = site[0];
  Shape shape(x.rank(), 1);
  const Size count = CountOf(site[1].shape());
  if (count != 1) shape[form.channels_last ? x.rank() - 1 : 1] = count;
  return IfLess(0.0, x, x, x * Reshape(site[1], shape));
}

Outcome EluRule(Context& call) { return Mapped(call, forms::Elu{.alpha = call.single("alpha")}); }

Lowered LowerElu(Site& site, const forms::Elu& form) {
  const Term x = site[0];
  const double alpha = form.alpha;
  const Term y = IfLess(x, 0.0, (Exp(x) - 1.0) * alpha, x);
  if (!(alpha > 0)) return Refuse("its alpha is not positive");
  return WithSlope(y, x, IfLess(0.0, y, 1.0, y + alpha));
}

Lowered LowerCelu(Site& site, const forms::Elu& form) {
  const Term x = site[0];
  const double alpha = form.alpha;
  if (!(alpha > 0)) return Refuse("its alpha is not positive");
  const Term power = Exp(x / alpha);
  const Term slope = IfLess(0.0, x, 1.0, 0.0) + power * IfLessEqual(x, 0.0, 1.0, 0.0);
  return WithSlope(IfLess(x, 0.0, (power - 1.0) * alpha, x), x, slope);
}

Outcome SeluRule(Context& call) {
  return Mapped(call, forms::Selu{.scale = call.single("scale"), .alpha = call.single("alpha")});
}

Lowered LowerSelu(Site& site, const forms::Selu& form) {
  const Term x = site[0];
  const double alpha = form.alpha;
  const double scale = form.scale;
  const Term y = IfLessEqual(x, 0.0, Exp(x) * alpha - alpha, x) * scale;
  return WithSlope(y, x,
                   IfLessEqual(y, 0.0, y + AsSingle(site.builder.Constant(alpha * scale)), scale));
}

Outcome GeluRule(Context& call) {
  const std::string_view mode = call.text("approximate");
  if (!call.argument("approximate").constant.Is<bool>() && mode != "tanh" && mode != "none") {
    return NotSupported("this approximation");
  }
  return Mapped(call, forms::Gelu{.approximate = call.flag("approximate") || mode == "tanh"});
}

Outcome ExactGeluRule(Context& call) { return Mapped(call, forms::Gelu{.approximate = false}); }

Lowered LowerGelu(Site& site, const forms::Gelu& form) {
  const Term x = site[0];
  if (form.approximate) {
    constexpr double kScale = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
    constexpr double kCubic = 0.044715;
    const Term t = Tanh(x * (x * x * (kScale * kCubic) + kScale));
    const Term inner_slope = x * x * (3 * kScale * kCubic) + kScale;
    const Term gate = (t + 1.0) * 0.5;
    return WithSlope(x * gate, x, gate + x * (1.0 - t * t) * inner_slope * 0.5);
  }
  const Term twice_gate = Erf(x * (1 / std::numbers::sqrt2)) + 1.0;
  const Term density = Exp(x * x * -0.5) * (std::numbers::inv_sqrtpi / std::numbers::sqrt2);
  return WithSlope(x * twice_gate * 0.5, x, twice_gate * 0.5 + x * density);
}

Term LowerSigmoid(Term x) { return Sigmoid(x); }

// Paddle has three kernels for this function. Their slopes fail in different ways far from zero.
Term LowerSilu(Term x) {
  const Term power = Exp(-x);
  const Term gate = 1.0 / (1.0 + power);
  const double least = std::exp(LeastExponentOf(x));
  const Term floored = ByPaddleLanes(IfLess(power, least, least, power), power);
  return WithSlope(x * gate, x, gate * (1.0 + x * floored * gate));
}

Term LowerSwish(Term x) {
  const Term gate = Sigmoid(x);
  const Term y = x * gate;
  return WithSlope(y, x, y + gate * (1.0 - y));
}

// silu(x) * y. Without y, they are the halves of the last axis.
Outcome SwigluRule(Context& call) {
  Tensor x = call.tensor("x");
  if (x.rank() == 0) return NotSupported("a tensor without axes");
  if (call.has("y")) {
    RETURN_IF_ERROR(SameDType(call, x, call.tensor("y")));
    if (!call.Equal(x.shape, call.tensor("y").shape)) return NotSupported("different shapes");
  } else {
    if (!call.Equal(x.shape.back() % 2, 0)) return WouldRaise("the halves would be uneven");
    x.shape.back() = x.shape.back() / 2;
  }
  call.Describe({"x", "y"});
  return call.New(x.dtype, std::move(x.shape));
}

Lowered LowerSwiglu(Site& site) {
  const Term x = site[0];
  if (site.operands[1]) return GateOfSwiglu(x) * site[1];
  const Size& half = site.ResultShape().back();
  return GateOfSwiglu(Slice(x, x.rank() - 1, 0, half)) * Slice(x, x.rank() - 1, half, half);
}

Outcome SoftplusRule(Context& call) {
  return Mapped(call,
                forms::Softplus{.beta = call.real("beta"), .threshold = call.real("threshold")});
}

Outcome ThresholdRule(Context& call) {
  return Mapped(call, forms::Threshold{.threshold = call.single("threshold")});
}

// Paddle adds 1 before it takes a logarithm, so these three reach zero early.
Lowered LowerSoftplus(Site& site, const forms::Softplus& form) {
  const Term x = site[0];
  const double beta = form.beta;
  const double threshold = form.threshold;
  const Term scaled = x * beta;
  const Term y = IfLess(threshold, scaled, x, Log(1.0 + Exp(scaled)) / beta);
  return WithSlope(y, x, IfLess(threshold, scaled, 1.0, Sigmoid(scaled)));
}

Lowered LowerMish(Site& site, const forms::Threshold& form) {
  const Term x = site[0];
  const Term soft = IfLess(form.threshold, x, x, Log(1.0 + Exp(x)));
  const Term gate = Tanh(soft);
  return WithSlope(x * gate, x, gate + x * (1.0 - gate * gate) * (1.0 - Exp(-soft)));
}

Term LowerLogSigmoid(Term x) {
  const Term y = IfLess(x, 0.0, x, 0.0) - Log(1.0 + Exp(-Abs(x)));
  const auto unless_lowest = [=](Term value) { return IfEqual(x, -HUGE_VAL, NAN, value); };
  return WithSlope(unless_lowest(y), x, unless_lowest(Sigmoid(-x)));
}

Term LowerHardSwish(Term x) {
  const Term ramp = IfLess(-3.0, x, 1.0, 0.0) * ((x + x) * (1.0 / 6) + 0.5);
  const Term is_low = IfLess(x, 3.0, 1.0, 0.0);
  return WithSlope(Clamp(x + 3.0, 0.0, 6.0) * x * (1.0 / 6), x, ramp * is_low + (1.0 - is_low));
}

Outcome HardSigmoidRule(Context& call) {
  return Mapped(call,
                forms::HardSigmoid{.slope = call.single("slope"), .offset = call.single("offset")});
}

Lowered LowerHardSigmoid(Site& site, const forms::HardSigmoid& form) {
  const double slope = form.slope;
  const Term y = Clamp(site[0] * slope + form.offset, 0.0, 1.0);
  return WithSlope(y, site[0], IsBetween(y, 0.0, 1.0) * slope);
}

Outcome HardTanhRule(Context& call) {
  return Mapped(call, forms::HardTanh{.min = call.single("min"), .max = call.single("max")});
}

Lowered LowerHardTanh(Site& site, const forms::HardTanh& form) {
  const double low = form.min;
  const double high = form.max;
  if (!(low <= high)) return Refuse("its bounds are not in order");
  return WithSlope(Clamp(site[0], low, high), site[0], IsBetween(site[0], low, high));
}

Lowered LowerHardShrink(Site& site, const forms::Threshold& form) {
  return site[0] * IfLessEqual(form.threshold, Abs(site[0]), 1.0, 0.0);
}

Lowered LowerSoftShrink(Site& site, const forms::Threshold& form) {
  const Term x = site[0];
  const double edge = form.threshold;
  return IfLess(edge, x, 1.0, 0.0) * (x - edge) + IfLess(x, -edge, 1.0, 0.0) * (x + edge);
}

Term LowerTanhShrink(Term x) { return WithSlope(x - Tanh(x), x, Tanh(x) * Tanh(x)); }

Term LowerSoftSign(Term x) {
  const Term divisor = Abs(x) + 1.0;
  return WithSlope(x / divisor, x, 1.0 / (divisor * divisor));
}

}  // namespace sotd::ops
