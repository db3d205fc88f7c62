// Losses that compare a prediction with a label.

#include "translator/compiler/lowering/ops/families.h"

namespace sotd::compiler {
namespace {

// Fails the call, as a bad index does, unless all are from 0 to 1.
void CheckProbabilities(Term x) {
  const Term is_bad = IfLessEqual(0.0, x, IfLessEqual(x, 1.0, 0.0, 1.0), 1.0);
  CheckedIndices(Converted(Max(is_bad, AxesBetween(0, x.rank())), DType::kInt64), 1, false);
}

Term AtLeast(Term x, double least) { return IfLess(x, least, least, x); }

Results BinaryCrossEntropy(Site& site) {
  constexpr double kLeastLog = -100;
  constexpr double kLeastVariance = 1e-12;
  const Term x = site[0];
  const Term label = site[1];
  CheckProbabilities(x);
  const Term loss =
      (label - 1.0) * AtLeast(Log(1.0 - x), kLeastLog) - label * AtLeast(Log(x), kLeastLog);
  return {WithSlope(loss, x, (x - label) / AtLeast((1.0 - x) * x, kLeastVariance))};
}

Results SigmoidCrossEntropy(Site& site) {
  if (site.Flag("normalize")) return {};
  const Term x = site[0];
  const Term label = site[1];
  const Term whole = IfLess(label, 0.0, -Floor(-label), Floor(label));
  const auto ignored = static_cast<double>(site.Int("ignore_index"));
  const Term loss = IfLess(0.0, x, x, 0.0) - x * label + Log(1.0 + Exp(-Abs(x)));
  // At zero, Paddle's slope is 1 less than the true one.
  const Term slope = IfEqual(x, 0.0, -0.5, Sigmoid(x)) - label;
  const auto unless_ignored = [=](Term value) { return IfEqual(whole, ignored, 0.0, value); };
  return {site.builder.WithGradient(unless_ignored(loss), x,
                                    [=](Term dy) { return unless_ignored(dy * slope); })};
}

Results HuberLoss(Site& site) {
  const double delta = site.Real("delta");
  const Term error = site[1] - site[0];
  const Term size = Abs(error);
  const Term loss = IfLessEqual(size, delta, error * error * 0.5, (size - delta / 2) * delta);
  const Term slope = IfLessEqual(size, delta, error, IfLess(0.0, error, delta, -delta));
  return {WithSlope(loss, error, slope)};
}

Results Divergence(Site& site) {
  const Term x = site[0];
  const Term label = StopGradient(site[1]);
  if (site.Flag("log_target")) return {Exp(label) * (label - x)};
  const Term loss = IfLessEqual(label, 0.0, 0.0, label * (Log(label) - x));
  return {site.builder.WithGradient(
      loss, x, [=](Term dy) { return IfLessEqual(label, 0.0, 0.0, -label * dy); })};
}

Results NegativeLogLikelihood(Site& site) {
  const Term x = site[0];
  const Term given = Reshape(site[1], Collapsed(x.shape(), {1}));
  const Term ignored = site.builder.Integer(site.Int("ignore_index"));
  const Term label = CheckedIndices(IfEqual(given, ignored, 0.0, given), x.shape()[1], false);
  Term weight = site.builder.Constant(1);
  if (site.operands[2]) {
    Shape classes(x.rank(), 1);
    classes[1] = x.shape()[1];
    weight = Gather(Reshape(StopGradient(site[2]), classes), label, 1);
  }
  weight = IfEqual(given, ignored, 0.0, weight);
  Term loss = IfEqual(given, ignored, 0.0, -Gather(x, label, 1) * weight);
  const Dims axes = AxesBetween(0, x.rank());
  if (site.Name("reduction") != "none") loss = Sum(loss, axes);
  if (site.Name("reduction") == "mean") {
    const Term total = Sum(weight, axes);
    loss = WithSlope(IfEqual(total, 0.0, loss, loss / total), loss, 1.0 / total);
  }
  return {Reshape(loss, site.ResultShape())};
}

Results SmoothLabels(Site& site) {
  const double epsilon = site.Real("epsilon");
  const Term classes = site.builder.Integer(site[0].shape().back());
  return {site[0] * (1 - epsilon) + epsilon / classes};
}

}  // namespace

Lowerings LossLowerings() {
  return {
      {"bce_loss", BinaryCrossEntropy},
      {"sigmoid_cross_entropy_with_logits", SigmoidCrossEntropy},
      {"huber_loss", HuberLoss},
      {"kldiv_loss", Divergence},
      {"nll_loss", NegativeLogLikelihood},
      {"label_smooth", SmoothLabels},
  };
}

}  // namespace sotd::compiler
