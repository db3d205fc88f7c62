// Ops that draw from Paddle's generator.

#include "translator/ops/family.h"

namespace sotd::ops {
namespace {

Outcome Drawn(Context& call) {
  call.op().is_random = true;
  return call.New(call.dtype("dtype"), call.sizes("shape"));
}

std::optional<float> FixedFloat(const Argument& number) {
  if (const double* real = number.constant.As<double>()) return static_cast<float>(*real);
  if (const int64_t* whole = number.constant.As<int64_t>()) return static_cast<float>(*whole);
  return std::nullopt;
}

}  // namespace

Outcome DropoutRule(Context& call) {
  const std::string_view mode = call.text("mode");
  const double p = call.real("p");
  const bool is_probability = p >= 0 && p <= 1;
  if (call.has("seeds") || !is_probability ||
      (mode != "upscale_in_train" && mode != "downgrade_in_infer")) {
    return NotSupported("such a dropout");
  }
  const bool training = !call.flag("is_test");
  Tensor x = call.tensor("x");
  if (!training && mode == "downgrade_in_infer" && x.rank() < 2) {
    return NotSupported("a tensor that the CPU's kernel cannot take as a matrix");
  }
  call.op().is_random = training;
  if (call.flag("fix_seed")) {
    call.LeaveToPaddle("it has a seed of its own");
  } else {
    call.Describe({"x"},
                  forms::Dropout{.p = p, .training = training, .upscale = mode.starts_with("up")});
  }
  return call.New(x.dtype, std::move(x.shape));
}

Lowered LowerDropout(Site& site, const forms::Dropout& form) {
  const Term x = site[0];
  const double kept = 1.0F - static_cast<float>(form.p);
  if (!form.training) return form.upscale ? x : x * kept;
  if (!site.draw) return Refuse("its mask was not drawn");
  const double scale = form.upscale && kept > 0 ? 1 / kept : 1;
  return WithSlope(IfEqual(*site.draw, 0.0, 0.0, x * scale), x, *site.draw * scale);
}

Outcome RandomFloatsRule(Context& call) {
  const bool is_normal = call.rule().callee == "gaussian";
  const std::optional<float> first = FixedFloat(call.argument(is_normal ? "mean" : "min"));
  const std::optional<float> second = FixedFloat(call.argument(is_normal ? "std" : "max"));
  if (first && second && call.integer("seed") == 0 && call.dtype("dtype") == DType::kFloat32) {
    call.Describe({}, forms::RandomFloats{.is_normal = is_normal,
                                          .offset = *first,
                                          .scale = is_normal ? *second : *second - *first});
  } else {
    call.LeaveToPaddle(
        "it has a seed of its own, a bound that varies, or another dtype than float32");
  }
  return Drawn(call);
}

Lowered LowerRandomFloats(Site& site, const forms::RandomFloats& /*form*/) {
  if (!site.draw) return Refuse("its numbers were not drawn");
  return *site.draw;
}

Outcome DrawIntegersRule(Context& call) {
  if (call.integer("low") >= call.integer("high")) return WouldRaise("the range is empty");
  return Drawn(call);
}

Outcome PermutationRule(Context& call) {
  call.op().is_random = true;
  return call.New(call.dtype("dtype"), {call.size("count")});
}

Outcome BernoulliRule(Context& call) {
  call.op().is_random = call.op().can_raise = true;
  Tensor x = call.tensor("x");
  return call.New(x.dtype, std::move(x.shape));
}

// A negative seed raises.
Outcome SeedRule(Context& call) {
  const std::optional<Size> seed = call.argument("seed").AsSize();
  if (!seed || call.Less(*seed, 0)) return NotSupported("such a seed");
  call.op().is_random = true;
  return Argument();
}

}  // namespace sotd::ops
