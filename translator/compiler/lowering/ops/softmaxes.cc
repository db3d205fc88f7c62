// Softmax, and the loss that includes one.

#include <cmath>

#include "translator/compiler/lowering/ops/families.h"

namespace sotd::compiler {
namespace {

// Paddle's softmax raises each logit to at least this far below the largest.
constexpr double kLowestLogit = -64;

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

}  // namespace

Lowerings SoftmaxLowerings() {
  return {
      {"softmax", Softmax},
      {"log_softmax", LogSoftmax},
      {"softmax_cross_entropy", SoftmaxCrossEntropy},
  };
}

}  // namespace sotd::compiler
