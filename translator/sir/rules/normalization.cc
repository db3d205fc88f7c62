// Softmax, the norms, and the loss that includes a softmax.

#include "translator/sir/rules/shapes.h"

namespace sotd::sir {
namespace {

// Checks those of the named tensors that are given: each has one element for each feature.
absl::Status CheckPerFeature(Context& call, const Tensor& x, const Size& features,
                             std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) {
    if (!call.has(name)) continue;
    const Tensor vector = call.tensor(name);
    // Half-precision kernels take float32 parameters.
    if ((Only(x.dtype) & kHalves) == 0) RETURN_IF_ERROR(SameDType(call, x, vector));
    if (!call.Equal(vector.shape, {features})) return NotSupported("a parameter of another shape");
  }
  const bool is_small = call.real("epsilon") >= 0 && call.real("epsilon") <= 0.001;
  return is_small ? absl::OkStatus() : NotSupported("an epsilon outside [0, 0.001]");
}

Outcome Softmax(Context& call) {
  const Tensor x = call.tensor("x");
  if (x.rank() == 0) return NotSupported("a tensor without axes");
  ASSIGN_OR_RETURN(const int64_t axis, Axis(call.integer("axis"), x.rank()));
  call.Describe({"x"}, {{"axis", axis}});
  return call.New(x.dtype, x.shape);
}

Outcome LayerNorm(Context& call) {
  const Tensor x = call.tensor("x");
  const int64_t begin = call.integer("begin_axis");
  if (begin < 1 || begin >= x.rank()) return NotSupported("such a first axis");
  const Size features = ElementCount({x.shape.begin() + begin, x.shape.end()});
  RETURN_IF_ERROR(CheckPerFeature(call, x, features, {"scale", "bias"}));
  call.Describe({"x", "scale", "bias"}, {{"epsilon", call.real("epsilon")}, {"begin_axis", begin}});
  return call.New(x.dtype, x.shape);
}

// Over groups of channels, or over each channel if there is no number of groups.
Outcome NormalizeSamples(Context& call) {
  const Tensor x = call.tensor("x");
  const bool channels_last = call.text("format") == "NHWC";
  if (x.rank() < 3 || x.rank() > 5 ||
      (call.has("format") && !channels_last && call.text("format") != "NCHW")) {
    return NotSupported("this data format");
  }
  const Size channels = channels_last ? x.shape.back() : x.shape[1];
  RETURN_IF_ERROR(CheckPerFeature(call, x, channels, {"scale", "bias"}));
  const int64_t groups = call.has("groups") ? call.integer("groups") : call.Fix(channels);
  if (groups < 1 || !call.Equal(channels % groups, 0)) return NotSupported("uneven groups");
  call.Describe(
      {"x", "scale", "bias"},
      {{"epsilon", call.real("epsilon")}, {"groups", groups}, {"channels_last", channels_last}});
  return call.New(x.dtype, x.shape);
}

// Returns y, the two running statistics, those of the batch, and a workspace.
Outcome BatchNorm(Context& call) {
  const Tensor x = call.tensor("x");
  const Tensor mean = call.tensor("mean");
  const Tensor variance = call.tensor("variance");
  const bool channels_last = call.text("format") == "NHWC";
  if (!channels_last && call.text("format") != "NCHW") return NotSupported("this data format");
  if (x.rank() < 2 || x.rank() > 5) return WouldRaise("the input needs two to five axes");
  const Size channels = channels_last ? x.shape.back() : x.shape[1];
  RETURN_IF_ERROR(CheckPerFeature(call, x, channels, {"mean", "variance", "scale", "bias"}));
  if (!call.IsContiguous(mean) || !call.IsContiguous(variance)) {
    return NotSupported("strided statistics");
  }
  const bool training = !call.flag("use_global_stats") &&
                        (!call.flag("is_test") || call.flag("trainable_statistics"));
  if (training) call.op().writes = {mean.id, variance.id};
  // With one element for each channel, the kernel copies x and leaves the statistics alone.
  if (!training || !call.Equal(ElementCount(x.shape), channels)) {
    call.Describe({"x", "mean", "variance", "scale", "bias"}, {{"training", training},
                                                               {"momentum", call.real("momentum")},
                                                               {"epsilon", call.real("epsilon")},
                                                               {"channels_last", channels_last}});
  }
  Argument y = call.New(x.dtype, x.shape);
  // In test mode backward takes the running statistics, even if forward took the batch's.
  if (training && call.flag("is_test") && !call.op().results[0].meta.stop_gradient) {
    call.op().form = {};
  }
  return Argument::Tuple({std::move(y), call.MayView(mean, mean.shape),
                          call.MayView(variance, mean.shape), call.New(mean.dtype, mean.shape),
                          call.New(mean.dtype, mean.shape),
                          call.New(training ? DType::kUint8 : DType::kFloat32, {0})});
}

Outcome SoftmaxCrossEntropy(Context& call) {
  const Tensor logits = call.tensor("logits");
  const Tensor label = call.tensor("label");
  ASSIGN_OR_RETURN(const int64_t axis, Axis(call.integer("axis"), logits.rank()));
  Shape loss = logits.shape;
  loss[axis] = 1;
  const bool is_soft = call.flag("soft_label");
  if (!call.flag("is_stable") || !call.Equal(label.shape, is_soft ? logits.shape : loss) ||
      (Only(label.dtype) & (is_soft ? Only(logits.dtype) : kIndices)) == 0) {
    return NotSupported("such labels");
  }
  call.op().can_raise = !is_soft;
  call.Describe({"logits", "label"}, {{"soft_label", is_soft},
                                      {"use_softmax", call.flag("use_softmax")},
                                      {"ignore_index", call.integer("ignore_index")},
                                      {"axis", axis}});
  return Argument::Tuple({call.New(logits.dtype, logits.shape), call.New(logits.dtype, loss)});
}

}  // namespace

std::vector<Rule> NormalizationRules() {
  return {
      {"softmax", "Tensor x, int axis", Softmax, kFloats, kInPlaceToo},
      {"log_softmax", "Tensor x, int axis", Softmax, kFloats},
      {"layer_norm", "Tensor x, Tensor? scale, Tensor? bias, float epsilon, int begin_axis",
       LayerNorm, kFloats},
      {"group_norm", "Tensor x, Tensor? scale, Tensor? bias, float epsilon, int groups, str format",
       NormalizeSamples, kFloats},
      {"instance_norm", "Tensor x, Tensor? scale, Tensor? bias, float epsilon", NormalizeSamples,
       kFloats},
      {"batch_norm",
       "Tensor x, Data mean, Data variance, Tensor? scale, Tensor? bias, bool is_test, "
       "float momentum, float epsilon, str format, bool use_global_stats, "
       "bool trainable_statistics",
       BatchNorm, kFloats},
      {"cross_entropy_with_softmax",
       "Tensor logits, Data label, bool soft_label, bool use_softmax, bool is_stable, "
       "int ignore_index, int axis",
       SoftmaxCrossEntropy, kFloats, 0, "softmax_cross_entropy"},
  };
}

}  // namespace sotd::sir
