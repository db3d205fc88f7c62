// Reductions, and the softmaxes and norms that are made of them.

#include <cfloat>
#include <cmath>

#include "translator/compiler/lowering/site.h"

namespace sotd::compiler {
namespace {

// Paddle's softmax raises each logit to at least this far below the largest.
constexpr double kLowestLogit = -64;

template <Term (*kReduce)(Term, const Dims&)>
Results Reduction(Site& site) {
  return {Reshape(kReduce(site.AsResult(0), site.Ints("axes")), site.ResultShape())};
}

Results SumOp(Site& site) {
  return site.result_dtype() == sir::DType::kBool ? Results{} : Reduction<Sum>(site);
}

Term Min(Term x, const Dims& axes) {
  // The least integer has no negative.
  return x.type() == Type::kInteger ? -1.0 - Max(-1.0 - x, axes) : -Max(-x, axes);
}

Term LogSumExp(Term x, const Dims& axes) {
  const Term most = Max(x, axes);
  const Term y = Log(Sum(Exp(x - most), axes)) + most;
  return x.builder->WithGradient(y, x, [=](Term dy) { return dy * Exp(x - y); });
}

// The first such position. NaN and the far infinity never win.
template <bool kIsMaximum>
Results PositionOfExtremum(Site& site) {
  Term x = site[0];
  Dims axes = site.Ints("axes");
  if (axes.size() != 1) {
    x = Reshape(x, {CountOf(x.shape())});
    axes = {0};
  }
  if (x.type() == Type::kFloat) {
    x = kIsMaximum ? x : -x;
    x = IfLess(-FLT_MAX, x, x, -FLT_MAX);
  } else if (!kIsMaximum) {
    x = -1.0 - x;
  }
  const Term size = site.builder.Integer(x.shape()[axes[0]]);
  const Term from_end = size - Positions(site.builder, x.shape(), axes[0]);
  return {Reshape(size - Max(IfEqual(x, Max(x, axes), from_end, 0.0), axes), site.ResultShape())};
}

Results CumulativeSumOp(Site& site) {
  if (site.result_dtype() == sir::DType::kBool || site.ResultShape().empty()) return {};
  return {CumulativeSum(Reshape(site.AsResult(0), site.ResultShape()), site.Int("axis"))};
}

struct Logits {
  Term most;
  Term shifted;
};

Logits PlainLogits(Term x, int64_t axis) {
  const Term most = Max(x, {axis});
  return {most, IfLess(x - most, kLowestLogit, kLowestLogit, x - most)};
}

// Along the innermost axis Paddle has a vector kernel, on whose NaN models rely: a row that is
// masked throughout with minus infinity comes out uniform, if it is made of whole vectors. The
// kernel's maximum skips any NaN but a first one, and its clipping drops NaN but in the tail.
Logits SoftmaxLogits(Term x, int64_t axis) {
  constexpr int64_t kPaddleLanes = 8;
  const Size in_vectors = x.shape()[axis] / kPaddleLanes * kPaddleLanes;
  if (in_vectors == 0 || CountOf({x.shape().begin() + axis + 1, x.shape().end()}) != 1) {
    return PlainLogits(x, axis);
  }
  const Term position = Positions(*x.builder, x.shape(), axis);
  const Term most = Max(IfEqual(x, x, x, IfEqual(position, 0.0, NAN, -HUGE_VAL)), {axis});
  const Term shifted = x - most;
  const Term clipped = IfLess(kLowestLogit, shifted, shifted, kLowestLogit);
  if (in_vectors == x.shape()[axis]) return {most, clipped};
  const Term for_nan = IfLess(position, x.builder->Integer(in_vectors), kLowestLogit, NAN);
  return {most, IfEqual(shifted, shifted, clipped, for_nan)};
}

Results Softmax(Site& site) {
  if (site[0].rank() == 0) return {};
  const Dims axes = {site.Int("axis")};
  const Term powers = Exp(SoftmaxLogits(site[0], axes[0]).shifted);
  const Term y = powers * (1.0 / Sum(powers, axes));
  return {
      site.builder.WithGradient(y, site[0], [=](Term dy) { return (dy - Sum(dy * y, axes)) * y; })};
}

Results LogSoftmax(Site& site) {
  if (site[0].rank() == 0) return {};
  const Dims axes = {site.Int("axis")};
  const Term logits = PlainLogits(site[0], axes[0]).shifted;
  const Term y = logits - Log(Sum(Exp(logits), axes));
  return {
      site.builder.WithGradient(y, site[0], [=](Term dy) { return dy - Exp(y) * Sum(dy, axes); })};
}

// Paddle passes no gradient on from the softmax that it also returns.
Results SoftmaxCrossEntropy(Site& site) {
  if (!site.Flag("use_softmax")) return {};
  const Term x = site[0];
  const int64_t axis = site.Int("axis");
  const auto [most, logits] = SoftmaxLogits(x, axis);
  const Term total = Sum(Exp(logits), {axis});
  const Term softmax = Exp(logits) * (1.0 / total);
  const Term first = site.builder.WithGradient(softmax, x, Zeros);
  if (site.Flag("soft_label")) {
    const Term label = site[1];
    return {first, WithSlope(-Sum(label * (logits - Log(total)), {axis}), x, softmax - label)};
  }
  const Term ignored = site.builder.Integer(site.Int("ignore_index"));
  const Term counts = IfEqual(site[1], ignored, 0.0, 1.0);
  const Term label = CheckedIndices(IfEqual(site[1], ignored, site.builder.Integer(0), site[1]),
                                    x.shape()[axis], /*may_be_negative=*/false);
  const Term chosen = Gather(x, label, axis) - most;
  const Term loss = Log(total) - IfLess(kLowestLogit, chosen, chosen, kLowestLogit);
  return {first, site.builder.WithGradient(IfEqual(counts, 0.0, 0.0, loss), x, [=](Term dy) {
            return IfEqual(counts, 0.0, 0.0, dy * (softmax - OneHot(label, x.shape(), axis)));
          })};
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

Lowerings ReductionLowerings() {
  return {
      {"sum", SumOp},
      {"any", Reduction<Max>},
      {"all", Reduction<Min>},
      {"logsumexp", Reduction<LogSumExp>},
      {"argmax", PositionOfExtremum<true>},
      {"argmin", PositionOfExtremum<false>},
      {"cumsum", CumulativeSumOp},
      {"softmax_cross_entropy", SoftmaxCrossEntropy},
      {"mean", Reduction<Mean>},
      {"max", Reduction<Max>},
      {"min", Reduction<Min>},
      {"softmax", Softmax},
      {"log_softmax", LogSoftmax},
      {"group_norm", GroupNorm},
      {"instance_norm", GroupNorm},
      {"layer_norm", LayerNorm},
      {"batch_norm", BatchNorm},
  };
}

}  // namespace sotd::compiler
