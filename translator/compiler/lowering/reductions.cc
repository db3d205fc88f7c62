// Reductions, and the softmaxes and norms that are made of them.

#include "translator/compiler/lowering/site.h"

namespace sotd::compiler {
namespace {

// Paddle's softmax raises each logit to at least this far below the largest.
constexpr double kLowestLogit = -64;

template <Term (*kReduce)(Term, const Dims&)>
Results Reduction(Site& site) {
  if (site.op.results[0].meta.dtype != sir::DType::kFloat32) return {};
  return {Reshape(kReduce(site[0], site.Ints("axes")), site.ResultShape())};
}

Term Min(Term x, const Dims& axes) { return -Max(-x, axes); }

Term ShiftedLogits(Term x, const Dims& axes) {
  const Term shifted = x - Max(x, axes);
  return IfLess(shifted, kLowestLogit, kLowestLogit, shifted);
}

Results Softmax(Site& site) {
  if (site[0].rank() == 0) return {};
  const Dims axes = {site.Int("axis")};
  const Term powers = Exp(ShiftedLogits(site[0], axes));
  const Term y = powers * (1.0 / Sum(powers, axes));
  return {
      site.builder.WithGradient(y, site[0], [=](Term dy) { return (dy - Sum(dy * y, axes)) * y; })};
}

Results LogSoftmax(Site& site) {
  if (site[0].rank() == 0) return {};
  const Dims axes = {site.Int("axis")};
  const Term logits = ShiftedLogits(site[0], axes);
  const Term y = logits - Log(Sum(Exp(logits), axes));
  return {
      site.builder.WithGradient(y, site[0], [=](Term dy) { return dy - Exp(y) * Sum(dy, axes); })};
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

Results LayerNorm(Site& site) {
  const Term x = site[0];
  const Dims axes = AxesBetween(site.Int("begin_axis"), x.rank());
  const Standardized normal = Standardize(x, axes, site.Real("epsilon"));
  Term y = site.builder.WithGradient(normal.value, x, [=](Term dy) {
    return ProjectOutMoments(dy, normal.value, axes) * normal.inverse_deviation;
  });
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

Lowerings ReductionLowerings() {
  return {
      {"sum", Reduction<Sum>},   {"mean", Reduction<Mean>}, {"max", Reduction<Max>},
      {"min", Reduction<Min>},   {"softmax", Softmax},      {"log_softmax", LogSoftmax},
      {"layer_norm", LayerNorm}, {"batch_norm", BatchNorm},
  };
}

}  // namespace sotd::compiler
