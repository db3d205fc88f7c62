// Ops that standardize along some axes.

#include "translator/compiler/lowering/ops/families.h"

namespace sotd::compiler {
namespace {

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

// Instance norm has a group for each channel.
Results GroupNorm(Site& site) {
  const Term x = site[0];
  // Without a scale, Paddle's gradient lacks a term. It is left to Paddle to be the same.
  if (site.op.form.name == "group_norm" && !site.operands[1] &&
      !site.op.results[0].meta.stop_gradient)
    return {};
  const int64_t channel_axis = site.Flag("channels_last") ? x.rank() - 1 : 1;
  Shape grouped = x.shape();
  grouped[channel_axis] = grouped[channel_axis] / site.Int("groups");
  grouped.insert(grouped.begin() + channel_axis, site.Int("groups"));
  Dims axes = AxesBetween(1, x.rank() + 1);
  std::erase(axes, channel_axis);
  Term y = Reshape(Normalized(Reshape(x, grouped), axes, site.Real("epsilon")), x.shape());
  Shape channels(x.rank(), 1);
  channels[channel_axis] = x.shape()[channel_axis];
  if (site.operands[1]) y = y * Reshape(site[1], channels);
  if (site.operands[2]) y = y + Reshape(site[2], channels);
  return {y};
}

Results LayerNorm(Site& site) {
  const Term x = site[0];
  const Dims axes = AxesBetween(site.Int("begin_axis"), x.rank());
  Term y = Normalized(x, axes, site.Real("epsilon"));
  const Shape row = Permuted(x.shape(), axes);
  if (site.operands[1]) y = y * Reshape(site[1], row);
  if (site.operands[2]) y = y + Reshape(site[2], row);
  return {y};
}

Results BatchNorm(Site& site) {
  const Term x = site[0];
  Dims axes = AxesBetween(0, x.rank());
  axes.erase(site.Flag("channels_last") ? axes.end() - 1 : axes.begin() + 1);
  const Shape channels = Collapsed(x.shape(), axes);
  const auto per_channel = [&](size_t index, double absent) {
    return site.operands[index] ? Reshape(site[index], channels) : site.builder.Constant(absent);
  };
  const Term scale = per_channel(3, 1);
  const Term bias = per_channel(4, 0);
  if (!site.Flag("training")) {
    const Term mean = StopGradient(Reshape(site[1], channels));
    const Term variance = StopGradient(Reshape(site[2], channels));
    return {(x - mean) * (scale / Sqrt(variance + site.Real("epsilon"))) + bias};
  }
  // Paddle passes a single value for each channel through, unchanged.
  if (!site.builder.RequireAtLeast(CountOf(Permuted(x.shape(), axes)), 2)) return {};
  for (const size_t statistic : {1, 2}) {
    const std::optional<sir::TensorMeta>& meta = site.op.form.operands[statistic].meta;
    if (!meta || !meta->strides || *meta->strides != Shape{1}) return {};
  }

  const Standardized normal = Standardize(x, axes, site.Real("epsilon"));
  const auto momentum = static_cast<float>(site.Real("momentum"));
  const auto update = [&](size_t index, Term batch) {
    site.writes[index] = site[index] * double{momentum} +
                         Reshape(batch, site[index].shape()) * double{1.0F - momentum};
  };
  update(1, normal.mean);
  update(2, normal.variance);
  // With the scale kept out of its sums, x's gradient shares them with those of scale and bias.
  return {WithExtraGradient(StopGradient(normal.value) * scale + bias, x, [=](Term dy) {
    return ProjectOutMoments(dy, normal.value, axes) * (normal.inverse_deviation * scale);
  })};
}

}  // namespace

Lowerings NormLowerings() {
  return {
      {"group_norm", GroupNorm},
      {"instance_norm", GroupNorm},
      {"layer_norm", LayerNorm},
      {"batch_norm", BatchNorm},
  };
}

}  // namespace sotd::compiler
