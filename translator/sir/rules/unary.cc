// Ops that map each element of one tensor.

#include <cmath>

#include "translator/sir/rules/shapes.h"

namespace sotd::sir {
namespace {

Outcome Pointwise(Context& call, Context::Attributes attributes) {
  Tensor x = call.tensor("x");
  call.Describe({"x"}, std::move(attributes));
  return call.New(x.dtype, std::move(x.shape));
}

Outcome Map(Context& call) { return Pointwise(call, {}); }

Outcome MapOpaquely(Context& call) {
  Tensor x = call.tensor("x");
  return call.New(x.dtype, std::move(x.shape));
}

// Integers become float32 first.
Outcome MapToFloat(Context& call) {
  Tensor x = call.tensor("x");
  call.Describe({"x"});
  return call.New(IsInteger(x.dtype) ? DType::kFloat32 : x.dtype, std::move(x.shape));
}

Outcome Predicate(Context& call) {
  call.Describe({"x"});
  return call.New(DType::kBool, call.tensor("x").shape);
}

// The parameters after x become attributes of the same names.
Outcome Activation(Context& call) {
  Context::Attributes attributes;
  for (const Parameter& parameter : call.signature()) {
    const std::string_view name = parameter.names[0];
    if (parameter.type == Parameter::Type::kFloat) attributes.emplace_back(name, call.real(name));
    if (parameter.type == Parameter::Type::kInt) attributes.emplace_back(name, call.integer(name));
  }
  return Pointwise(call, std::move(attributes));
}

Outcome Gelu(Context& call) {
  const std::string_view mode = call.text("approximate");
  if (!call.argument("approximate").constant.Is<bool>() && mode != "tanh" && mode != "none") {
    return NotSupported("this approximation");
  }
  return Pointwise(call, {{"approximate", call.flag("approximate") || mode == "tanh"}});
}

// silu(x) * y. Without y, they are the halves of the last axis.
Outcome Swiglu(Context& call) {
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

Outcome Prelu(Context& call) {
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
  call.Describe({"x", "slopes"}, {{"channels_last", channels_last}});
  return call.New(x.dtype, x.shape);
}

// It records no gradient.
Outcome CopyTo(Context& call) {
  if (call.argument("place").constant.ToString().find("undefined") != std::string::npos) {
    return NotSupported("a copy to no particular device");
  }
  Tensor x = call.tensor("x");
  Argument copy = call.New(x.dtype, x.shape);
  if (!x.IsSurelyContiguous()) call.op().results[0].meta.strides.reset();
  return copy;
}

Outcome Scale(Context& call) {
  Tensor x = call.tensor("x");
  // The kernel truncates its numbers to the tensor's dtype, which the form does not say.
  const auto is_exact = [&](std::string_view name) {
    const double* value = call.argument(name).constant.As<double>();
    if (value == nullptr) return call.NumberType(call.argument(name)) != ScalarType::kFloat;
    return *value == 0 || *value == 1 || *value == -1;
  };
  if (IsFloat(x.dtype) || (is_exact("scale") && is_exact("bias"))) {
    call.Describe({"x", "scale", "bias"}, {{"bias_after_scale", call.flag("bias_after_scale")}});
  }
  return call.New(x.dtype, std::move(x.shape));
}

Outcome Clip(Context& call) {
  Tensor x = call.tensor("x");
  if (!call.argument("min").is_constant() || !call.argument("max").is_constant()) {
    call.op().can_raise = true;
  } else if (call.real("max") < call.real("min") ||
             (IsFloat(x.dtype) && std::isunordered(call.real("min"), call.real("max")))) {
    return WouldRaise("the bounds are in the wrong order");
  }
  const bool has_fraction = call.NumberType(call.argument("min")) == ScalarType::kFloat ||
                            call.NumberType(call.argument("max")) == ScalarType::kFloat;
  if (IsFloat(x.dtype) || !has_fraction) {
    call.Describe({"x", "min", "max"});
  } else {
    call.op().can_raise = true;  // The bounds may overflow the dtype, and so change their order.
  }
  return call.New(x.dtype, std::move(x.shape));
}

Outcome Where(Context& call) {
  const Tensor condition = call.tensor("condition");
  const Tensor x = call.tensor("x");
  const Tensor y = call.tensor("y");
  if (condition.dtype != DType::kBool) return WouldRaise("the condition is not of bools");
  RETURN_IF_ERROR(SameDType(call, x, y));
  if (!call.Equal(x.shape, y.shape) || !call.Equal(x.shape, condition.shape)) {
    return NotSupported("tensors of different shapes");
  }
  call.RunAs(x.dtype);
  call.Describe({"condition", "x", "y"});
  return call.New(x.dtype, x.shape);
}

Outcome MaskedFill(Context& call) {
  const Tensor x = call.tensor("x");
  const Tensor mask = call.tensor("mask");
  const Tensor value = call.tensor("value");
  RETURN_IF_ERROR(SameDType(call, x, value));
  if (mask.dtype != DType::kBool || value.rank() > 0 || x.rank() == 0)
    return NotSupported("such a mask or value");
  ASSIGN_OR_RETURN(Shape shape, Broadcast(call, x.shape, mask.shape));
  // The value's gradient is not always that of `where`.
  if (value.stop_gradient) call.Describe({"mask", "value", "x"});
  return call.New(x.dtype, std::move(shape));
}

Outcome Cast(Context& call) {
  call.Describe({"x"});
  return call.New(call.dtype("dtype"), call.tensor("x").shape);
}

Outcome Triangle(Context& call) {
  if (call.tensor("x").rank() < 2) return WouldRaise("not a matrix");
  return Activation(call);
}

}  // namespace

std::vector<Rule> UnaryRules() {
  constexpr std::string_view kOne = "Tensor x|input";
  constexpr std::string_view kOneData = "Data x|input";
  std::vector<Rule> rules = {
      {"abs", kOne, Map, kNumbers, kInPlaceToo},
      {"square", kOne, Map, kNumbers},
      {"sign", kOne, Map, kNumbers},
      {"swish", kOne, Map, kFloats},
      {"bitwise_not", kOneData, Map, kBools | kIndices},
      {"logical_not", kOneData, Predicate, kPlain},
      {"isnan", kOneData, Predicate, kNumbers},
      {"isinf", kOneData, Predicate, kNumbers},
      {"isfinite", kOneData, Predicate, kNumbers},
      {"gelu", "Tensor x|input, any approximate=False", Gelu, kFloats},
      {"leaky_relu", "Tensor x, float negative_slope", Activation, kFloats, kInPlaceToo},
      {"elu", "Tensor x, float alpha", Activation, kFloats, kInPlaceToo},
      {"hardsigmoid", "Tensor x, float slope, float offset", Activation, kFloats},
      {"hardtanh", "Tensor x, float min, float max", Activation, kFloats, kInPlaceToo},
      {"celu", "Tensor x, float alpha", Activation, kFloats},
      {"selu", "Tensor x, float scale, float alpha", Activation, kFloats},
      {"hardshrink", "Tensor x, float threshold", Activation, kFloats},
      {"softshrink", "Tensor x, float threshold", Activation, kFloats},
      {"logit", "Tensor x, float eps", Activation, kFloats},
      {"swiglu", "Tensor x, Tensor? y", Swiglu, kFloats},
      {"prelu", "Tensor x, Tensor slopes, str format, str mode", Prelu, kFloats},
      {"mish", "Tensor x, float threshold", Activation, kFloats},
      {"softplus", "Tensor x|input, float beta=1, float threshold=20", Activation, kFloats},
      {"round", "Tensor x|input, int decimals=0", Activation, kFloats, kInPlaceToo},
      {"tril", "Tensor x|input, int diagonal=0", Triangle, kPlain, kInPlaceToo},
      {"triu", "Tensor x|input, int diagonal=0", Triangle, kPlain, kInPlaceToo},
      {"scale", "Tensor x, number scale, number bias, bool bias_after_scale", Scale, kNumbers,
       kInPlaceToo | kEmptyToo},
      {"clip", "Tensor x, number min, number max", Clip, kNumbers, kInPlaceToo},
      {"where", "Data condition, Tensor x, Tensor y", Where, kPlain},
      {"masked_fill", "Tensor x, Data mask, Tensor value", MaskedFill, kPlain, kInPlaceToo,
       "where"},
      {"cast", "Tensor x, dtype dtype", Cast, kEvery, kEmptyToo},
      {"assign", "Tensor x", Map, kEvery, 0, "copy"},
      {"Tensor._copy_to", "Data x, place place, bool blocking", CopyTo, kEvery, kMoves},
      {"Tensor.clone", "Tensor x", Map, kEvery, 0, "copy"},
  };
  for (const std::string_view name : {"relu", "silu", "ceil", "floor"}) {
    rules.push_back({name, kOne, Map, kFloats, kInPlaceToo | kEmptyToo});
  }
  for (const std::string_view name :
       {"relu6", "hardswish", "softsign", "logsigmoid", "tanh_shrink"}) {
    rules.push_back({name, kOne, Map, kFloats});
  }
  for (const std::string_view name :
       {"sigmoid", "tanh",  "exp",        "expm1", "log",   "log2",  "log10", "log1p",
        "sqrt",    "rsqrt", "reciprocal", "erf",   "sin",   "cos",   "tan",   "asin",
        "acos",    "atan",  "sinh",       "cosh",  "asinh", "acosh", "atanh"}) {
    rules.push_back({name, kOne, MapToFloat, kNumbers, kInPlaceToo});
  }
  // The old BatchNorm layer finds its activation by name, among the ops of Paddle 1.
  for (const std::string_view name : {"legacy_ops.relu", "legacy_ops.relu6", "legacy_ops.sigmoid",
                                      "legacy_ops.tanh", "legacy_ops.silu", "legacy_ops.gelu"}) {
    rules.push_back({name, "Tensor x", Map, kFloats, 0, name.substr(name.find('.') + 1)});
  }
  rules.push_back({"legacy_ops.swish", "Tensor x", Map, kFloats, 0, "swish"});
  rules.push_back({"legacy_ops.hard_swish", "Tensor x", Map, kFloats, 0, "hardswish"});
  for (const std::string_view name :
       {"legacy_ops.hard_sigmoid", "legacy_ops.mish", "legacy_ops.elu"}) {
    rules.push_back({name, "Tensor x", MapOpaquely, kFloats});
  }
  return rules;
}

}  // namespace sotd::sir
