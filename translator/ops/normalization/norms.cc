// Ops that standardize along some axes. Their backwards keep strided parameters as they are.

#include <algorithm>

#include "translator/ops/family.h"

namespace sotd::ops {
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
  const auto epsilon = static_cast<float>(call.real("epsilon"));  // As Paddle holds it.
  const bool is_small = epsilon >= 0 && epsilon <= 0.001F;
  return is_small ? absl::OkStatus() : NotSupported("an epsilon outside [0, 0.001]");
}

struct Standardized {
  Term mean;
  Term variance;
  Term inverse_deviation;
  Term value;
};

Standardized Standardize(Term x, const Dims& axes, double epsilon) {
  const Term mean = Mean(x, axes);
  const Term centered = x - mean;
  const Term variance = Mean(centered * centered, axes);
  const Term inverse_deviation = 1.0 / Sqrt(variance + epsilon);
  return {mean, variance, inverse_deviation, centered * inverse_deviation};
}

// The gradient of the unscaled input of Standardize, but for the factor `inverse_deviation`.
Term ProjectOutMoments(Term dy, Term standardized, const Dims& axes) {
  return dy - Mean(dy, axes) - standardized * Mean(dy * standardized, axes);
}

Term Normalized(Term x, const Dims& axes, double epsilon) {
  const Standardized normal = Standardize(x, axes, epsilon);
  return x.builder->WithGradient(normal.value, x, [=](Term dy) {
    return ProjectOutMoments(dy, normal.value, axes) * normal.inverse_deviation;
  });
}

// The operands, with the axis of channels split in two: the groups, and the channels of each.
struct Grouped {
  Term x;
  Term scale;
  Term bias;
  Dims axes;  // Those within one group of one sample.
};

Grouped GroupedOperands(const Site& site, const forms::GroupNorm& form) {
  Shape shape = site[0].shape();
  const int64_t axis = form.channels_last ? site[0].rank() - 1 : 1;
  shape[axis] = shape[axis] / form.groups;
  shape.insert(shape.begin() + axis, form.groups);
  Shape channels(shape.size(), 1);
  std::copy_n(shape.begin() + axis, 2, channels.begin() + axis);
  const auto per_channel = [&](size_t index, double absent) {
    return site.operands[index] ? Reshape(site[index], channels) : site.builder.Constant(absent);
  };
  Dims axes = AxesBetween(1, std::ssize(shape));
  std::erase(axes, axis);
  return {Reshape(site[0], shape), per_channel(1, 1), per_channel(2, -0.0), axes};
}

}  // namespace

Outcome LayerNormRule(Context& call) {
  const Tensor x = call.tensor("x");
  const int64_t begin = call.integer("begin_axis");
  if (begin < 1 || begin >= x.rank()) return NotSupported("such a first axis");
  const Size features = ElementCount({x.shape.begin() + begin, x.shape.end()});
  RETURN_IF_ERROR(CheckPerFeature(call, x, features, {"scale", "bias"}));
  call.Describe({"x", "scale", "bias"},
                forms::LayerNorm{.epsilon = call.single("epsilon"), .begin_axis = begin});
  return call.New(x.dtype, x.shape);
}

Lowered LowerLayerNorm(Site& site, const forms::LayerNorm& form) {
  const Term x = site[0];
  const Dims axes = AxesBetween(form.begin_axis, x.rank());
  Term y = Normalized(x, axes, form.epsilon);
  const Shape row = Permuted(x.shape(), axes);
  if (site.operands[1]) {
    // Paddle leaves a frozen scale out of x's gradient.
    const Term scaled = y * Reshape(site[1], row);
    y = site.NeedsGradient(1) ? scaled : WithGradientOf(scaled, y);
  }
  if (site.operands[2]) y = y + Reshape(site[2], row);
  return y;
}

Saves SavesOfLayerNorm(const sir::Op& /*op*/) {
  return {.operands = {0, 1}, .copied = {0}, .decisive = {1}, .strided = {1}};
}

// Over groups of channels, or over each channel if there is no number of groups.
Outcome GroupNormRule(Context& call) {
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
  const double epsilon = call.has("groups") ? call.real("epsilon") : call.single("epsilon");
  call.Describe(
      {"x", "scale", "bias"},
      forms::GroupNorm{.epsilon = epsilon, .groups = groups, .channels_last = channels_last});
  return call.New(x.dtype, x.shape);
}

// Paddle's backward recovers the standardized value from the result, so a scale of zero gets no
// gradient. Without any scale, the gradient lacks a term, and is left to Paddle to be the same.
Lowered LowerGroupNorm(Site& site, const forms::GroupNorm& form) {
  if (!site.operands[1] && site.gives_gradient())
    return Refuse("it has no scale, and needs a gradient");
  const Grouped in = GroupedOperands(site, form);
  const Standardized normal = Standardize(in.x, in.axes, form.epsilon);
  const Term y = Reshape(normal.value * in.scale + in.bias, site.ResultShape());
  const Term recovered =
      (Reshape(y, in.x.shape()) - in.bias) * IfEqual(in.scale, 0.0, 1.0, 1.0 / in.scale);
  const Term standardized = site.builder.WithGradient(recovered, in.x, [=](Term dy) {
    return ProjectOutMoments(dy, recovered, in.axes) * normal.inverse_deviation;
  });
  return WithGradientOf(y, Reshape(standardized * in.scale + in.bias, y.shape()));
}

Saves SavesOfGroupNorm(const sir::Op& /*op*/) {
  return {.operands = {1, 2}, .results = {0}, .copied = {0}, .strided = {1, 2}};
}

Lowered LowerInstanceNorm(Site& site, const forms::GroupNorm& form) {
  // Paddle's backward raises unless x needs a gradient, and gives the other two only together.
  if (site.gives_gradient() != site.NeedsGradient(0) ||
      site.NeedsGradient(1) != site.NeedsGradient(2)) {
    return Refuse("only some of its operands need gradients");
  }
  const auto [x, scale, bias, axes] = GroupedOperands(site, form);
  return Reshape(Normalized(x, axes, form.epsilon) * scale + bias, site.ResultShape());
}

Saves SavesOfInstanceNorm(const sir::Op& /*op*/) {
  return {.operands = {0, 1}, .copied = {0}, .decisive = {0, 1, 2}, .strided = {1}};
}

// Returns y, the two running statistics, those of the batch, and a workspace.
Outcome BatchNormRule(Context& call) {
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
    call.Describe({"x", "mean", "variance", "scale", "bias"},
                  forms::BatchNorm{.training = training,
                                   .momentum = call.single("momentum"),
                                   .epsilon = call.single("epsilon"),
                                   .channels_last = channels_last});
  } else {
    call.LeaveToPaddle("it has one value for each channel");
  }
  Argument y = call.New(x.dtype, x.shape);
  // In test mode backward takes the running statistics, even if forward took the batch's.
  if (training && call.flag("is_test") && !call.op().results[0].meta.stop_gradient) {
    call.LeaveToPaddle("it trains in test mode");
  }
  const DType workspace = x.dtype == DType::kFloat64 ? x.dtype : DType::kFloat32;
  return Argument::Tuple({std::move(y), call.MayView(mean, mean.shape),
                          call.MayView(variance, mean.shape), call.New(mean.dtype, mean.shape),
                          call.New(mean.dtype, mean.shape),
                          call.New(training ? DType::kUint8 : workspace, {0})});
}

Lowered LowerBatchNorm(Site& site, const forms::BatchNorm& form) {
  const Term x = site[0];
  Dims axes = AxesBetween(0, x.rank());
  axes.erase(form.channels_last ? axes.end() - 1 : axes.begin() + 1);
  const Shape channels = Collapsed(x.shape(), axes);
  const auto per_channel = [&](size_t index, double absent) {
    return site.operands[index] ? Reshape(site[index], channels) : site.builder.Constant(absent);
  };
  // Paddle computes the gradients of the scale and the bias only together.
  if (site.NeedsGradient(3) != site.NeedsGradient(4))
    return Refuse("only one of its scale and bias needs a gradient");
  const Term scale = per_channel(3, 1);
  const Term bias = per_channel(4, 0);
  const auto with_statistics = [&](Term y, Term mean, Term inverse_deviation) {
    if (site.gives_gradient()) return Terms{y};
    const auto saved = [&](Term x) { return Reshape(Broadcast(x, channels), site.ResultShape(3)); };
    return Terms{y, {}, {}, saved(mean), saved(inverse_deviation)};
  };
  if (!form.training) {
    const Term mean = StopGradient(Reshape(site[1], channels));
    const Term variance = StopGradient(Reshape(site[2], channels));
    const Term zero = site.builder.Constant(0);
    return with_statistics((x - mean) * (scale / Sqrt(variance + form.epsilon)) + bias, zero, zero);
  }
  // Paddle passes a single value for each channel through, unchanged.
  if (!site.builder.RequireAtLeast(CountOf(Permuted(x.shape(), axes)), 2))
    return Refuse("it has one value for each channel");
  for (const size_t statistic : {1, 2}) {
    const std::optional<TensorMeta>& meta = site.op.form.operands[statistic].meta;
    if (!meta || !meta->strides || *meta->strides != Shape{1})
      return Refuse("its running statistics are strided");
  }

  const Standardized normal = Standardize(x, axes, form.epsilon);
  const auto update = [&](size_t index, Term batch) {
    site.writes[index] =
        site[index] * form.momentum + Reshape(batch, site[index].shape()) * (1 - form.momentum);
  };
  update(1, normal.mean);
  update(2, normal.variance);
  // With the scale kept out of its sums, x's gradient shares them with those of scale and bias.
  const Term scaled = site.builder.WithGradient(normal.value * scale, Broadcast(scale, x.shape()),
                                                [=](Term dy) { return dy * normal.value; });
  const Term y = WithExtraGradient(scaled + bias, x, [=](Term dy) {
    return ProjectOutMoments(dy, normal.value, axes) * (normal.inverse_deviation * scale);
  });
  return with_statistics(y, normal.mean, normal.inverse_deviation);
}

Saves SavesOfBatchNorm(const sir::Op& op) {
  Saves saves = {.operands = {2, 3}, .decisive = {3, 4}, .strided = {1, 2, 3}};
  if (op.form.as<forms::BatchNorm>().training) {
    saves.operands = {0, 3};
    saves.copied = {0};
  } else if (NeedsGradient(op, 3)) {
    saves.operands = {0, 1, 2, 3};
  }
  return saves;
}

}  // namespace sotd::ops
