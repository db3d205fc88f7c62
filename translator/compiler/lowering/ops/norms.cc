// Ops that standardize along some axes.

#include <algorithm>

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

// The operands, with the axis of channels split in two: the groups, and the channels of each.
struct Grouped {
  Term x;
  Term scale;
  Term bias;
  Dims axes;  // Those within one group of one sample.
};

Grouped GroupedOperands(const Site& site) {
  Shape shape = site[0].shape();
  const int64_t axis = site.Flag("channels_last") ? site[0].rank() - 1 : 1;
  shape[axis] = shape[axis] / site.Int("groups");
  shape.insert(shape.begin() + axis, site.Int("groups"));
  Shape channels(shape.size(), 1);
  std::copy_n(shape.begin() + axis, 2, channels.begin() + axis);
  const auto per_channel = [&](size_t index, double absent) {
    return site.operands[index] ? Reshape(site[index], channels) : site.builder.Constant(absent);
  };
  Dims axes = AxesBetween(1, std::ssize(shape));
  std::erase(axes, axis);
  return {Reshape(site[0], shape), per_channel(1, 1), per_channel(2, -0.0), axes};
}

Results InstanceNorm(Site& site) {
  // Paddle's backward raises unless x needs a gradient, and gives the other two only together.
  if (site.gives_gradient() != site.NeedsGradient(0) ||
      site.NeedsGradient(1) != site.NeedsGradient(2)) {
    return {};
  }
  const auto [x, scale, bias, axes] = GroupedOperands(site);
  return {Reshape(Normalized(x, axes, site.Real("epsilon")) * scale + bias, site.ResultShape())};
}

// Paddle's backward recovers the standardized value from the result, so a scale of zero gets no
// gradient. Without any scale, the gradient lacks a term, and is left to Paddle to be the same.
Results GroupNorm(Site& site) {
  if (!site.operands[1] && site.gives_gradient()) return {};
  const Grouped in = GroupedOperands(site);
  const Standardized normal = Standardize(in.x, in.axes, site.Real("epsilon"));
  const Term y = Reshape(normal.value * in.scale + in.bias, site.ResultShape());
  const Term recovered =
      (Reshape(y, in.x.shape()) - in.bias) * IfEqual(in.scale, 0.0, 1.0, 1.0 / in.scale);
  const Term standardized = site.builder.WithGradient(recovered, in.x, [=](Term dy) {
    return ProjectOutMoments(dy, recovered, in.axes) * normal.inverse_deviation;
  });
  return {WithGradientOf(y, Reshape(standardized * in.scale + in.bias, y.shape()))};
}

Results LayerNorm(Site& site) {
  const Term x = site[0];
  const Dims axes = AxesBetween(site.Int("begin_axis"), x.rank());
  Term y = Normalized(x, axes, site.Real("epsilon"));
  const Shape row = Permuted(x.shape(), axes);
  if (site.operands[1]) {
    // Paddle leaves a frozen scale out of x's gradient.
    const Term scaled = y * Reshape(site[1], row);
    y = site.NeedsGradient(1) ? scaled : WithGradientOf(scaled, y);
  }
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
  // Paddle computes the gradients of the scale and the bias only together.
  if (site.NeedsGradient(3) != site.NeedsGradient(4)) return {};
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
      {"instance_norm", InstanceNorm},
      {"layer_norm", LayerNorm},
      {"batch_norm", BatchNorm},
  };
}

}  // namespace sotd::compiler
