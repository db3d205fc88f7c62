// Losses that compare a prediction with a label.

#include "translator/ops/family.h"

namespace sotd::ops {
namespace {

absl::StatusOr<Tensor> CheckedPrediction(Context& call) {
  Tensor x = call.tensor("x");
  const Tensor label = call.tensor("label");
  RETURN_IF_ERROR(SameDType(call, x, label));
  if (!CanBeEqual(call, x.shape, label.shape)) return NotSupported("labels of another shape");
  return x;
}

// Fails the call, as a bad index does, unless all are from 0 to 1.
void CheckProbabilities(Term x) {
  const Term is_bad = IfLessEqual(0.0, x, IfLessEqual(x, 1.0, 0.0, 1.0), 1.0);
  CheckedIndices(Converted(Max(is_bad, AxesBetween(0, x.rank())), DType::kInt64), 1, false);
}

Term AtLeast(Term x, double least) { return IfLess(x, least, least, x); }

}  // namespace

// The kernel rejects a prediction that is no probability.
Outcome BinaryCrossEntropyRule(Context& call) {
  ASSIGN_OR_RETURN(Tensor x, CheckedPrediction(call));
  call.op().can_raise = true;
  call.Describe({"x", "label"});
  return call.New(x.dtype, std::move(x.shape));
}

Lowered LowerBinaryCrossEntropy(Site& site) {
  constexpr double kLeastLog = -100;
  constexpr double kLeastVariance = 1e-12;
  const Term x = site[0];
  const Term label = site[1];
  CheckProbabilities(x);
  const Term loss =
      (label - 1.0) * AtLeast(Log(1.0 - x), kLeastLog) - label * AtLeast(Log(x), kLeastLog);
  return WithSlope(loss, x, (x - label) / AtLeast((1.0 - x) * x, kLeastVariance));
}

Outcome LogLossRule(Context& call) {
  ASSIGN_OR_RETURN(Tensor x, CheckedPrediction(call));
  if (x.rank() != 2 || !call.Equal(x.shape[1], 1)) return NotSupported("no column");
  call.Describe({"x", "label"}, forms::Logit{.epsilon = call.single("epsilon")});
  return call.New(x.dtype, std::move(x.shape));
}

Lowered LowerLogLoss(Site& site, const forms::Logit& form) {
  const Term label = site[1];
  const Term yes = site[0] + form.epsilon;
  const Term no = 1.0 - site[0] + form.epsilon;
  return WithSlope(-(label * Log(yes)) - (1.0 - label) * Log(no), site[0],
                   (1.0 - label) / no - label / yes);
}

Outcome SigmoidCrossEntropyRule(Context& call) {
  ASSIGN_OR_RETURN(Tensor x, CheckedPrediction(call));
  if (call.has("weight")) return NotSupported("weights for the positive labels");
  call.Describe({"x", "label"},
                forms::SigmoidCrossEntropy{.normalize = call.flag("normalize"),
                                           .ignore_index = call.integer("ignore_index")});
  return call.New(x.dtype, std::move(x.shape));
}

Lowered LowerSigmoidCrossEntropy(Site& site, const forms::SigmoidCrossEntropy& form) {
  if (form.normalize) return Refuse("it normalizes");
  const Term x = site[0];
  const Term label = site[1];
  const Term whole = IfLess(label, 0.0, -Floor(-label), Floor(label));
  const auto ignored = static_cast<double>(form.ignore_index);
  const Term loss = IfLess(0.0, x, x, 0.0) - x * label + Log(1.0 + Exp(-Abs(x)));
  // At zero, Paddle's slope is 1 less than the true one.
  const Term slope = IfEqual(x, 0.0, -0.5, Sigmoid(x)) - label;
  const auto unless_ignored = [=](Term value) { return IfEqual(whole, ignored, 0.0, value); };
  return site.builder.WithGradient(unless_ignored(loss), x,
                                   [=](Term dy) { return unless_ignored(dy * slope); });
}

Outcome HuberRule(Context& call) {
  ASSIGN_OR_RETURN(Tensor x, CheckedPrediction(call));
  call.Describe({"x", "label"}, forms::Huber{.delta = call.single("delta")});
  return call.New(x.dtype, std::move(x.shape));
}

Lowered LowerHuber(Site& site, const forms::Huber& form) {
  const double delta = form.delta;
  const Term error = site[1] - site[0];
  const Term size = Abs(error);
  const Term loss = IfLessEqual(size, delta, error * error * 0.5, (size - delta / 2) * delta);
  const Term slope = IfLessEqual(size, delta, error, IfLess(0.0, error, delta, -delta));
  return WithSlope(loss, error, slope);
}

// Paddle's Python reduces the result itself.
Outcome DivergenceRule(Context& call) {
  ASSIGN_OR_RETURN(Tensor x, CheckedPrediction(call));
  if (call.text("reduction") != "none" || x.rank() == 0) return NotSupported("such a divergence");
  call.Describe({"x", "label"}, forms::Divergence{.log_target = call.flag("log_target")});
  return call.New(x.dtype, std::move(x.shape));
}

Lowered LowerDivergence(Site& site, const forms::Divergence& form) {
  const Term x = site[0];
  const Term label = StopGradient(site[1]);
  if (form.log_target) return Exp(label) * (label - x);
  const Term loss = IfLessEqual(label, 0.0, 0.0, label * (Log(label) - x));
  return site.builder.WithGradient(
      loss, x, [=](Term dy) { return IfLessEqual(label, 0.0, 0.0, -label * dy); });
}

// The classes are on the second axis. Returns the loss, and the sum of the labels' weights.
Outcome LikelihoodRule(Context& call) {
  const Tensor x = call.tensor("x");
  const Tensor label = call.tensor("label");
  const std::optional<forms::Summary> reduction = Parse<forms::Summary>(call.text("reduction"));
  if ((x.rank() != 2 && x.rank() != 4) || label.dtype != DType::kInt64 || !reduction) {
    return NotSupported("such a loss");
  }
  Shape samples = x.shape;
  samples.erase(samples.begin() + 1);
  if (!CanBeEqual(call, label.shape, samples)) return NotSupported("labels of another shape");
  if (call.has("weight")) {
    RETURN_IF_ERROR(SameDType(call, x, call.tensor("weight")));
    if (!call.Equal(call.tensor("weight").shape, {x.shape[1]})) return NotSupported("such weights");
  }
  call.op().can_raise = true;
  call.Describe(
      {"x", "label", "weight"},
      forms::Likelihood{.ignore_index = call.integer("ignore_index"), .reduction = *reduction});
  return Argument::Tuple({call.New(x.dtype, reduction == forms::Summary::kNone ? samples : Shape{}),
                          call.New(x.dtype, {})});
}

Lowered LowerLikelihood(Site& site, const forms::Likelihood& form) {
  const Term x = site[0];
  const Term given = Reshape(site[1], Collapsed(x.shape(), {1}));
  const Term ignored = site.builder.Integer(form.ignore_index);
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
  if (form.reduction != forms::Summary::kNone) loss = Sum(loss, axes);
  if (form.reduction == forms::Summary::kMean) {
    const Term total = Sum(weight, axes);
    loss = WithSlope(IfEqual(total, 0.0, loss, loss / total), loss, 1.0 / total);
  }
  return Reshape(loss, site.ResultShape());
}

Saves SavesOfLikelihood(const sir::Op& /*op*/) {
  return {.operands = {1, 2}, .copied = {1, 2}, .strided = {2}};
}

Outcome SmoothLabelsRule(Context& call) {
  Tensor x = call.tensor("x");
  if (x.rank() == 0 || call.has("prior")) return NotSupported("such smoothing");
  call.Describe({"x"}, forms::SmoothLabels{.epsilon = call.single("epsilon")});
  return call.New(x.dtype, std::move(x.shape));
}

Lowered LowerSmoothLabels(Site& site, const forms::SmoothLabels& form) {
  const double epsilon = form.epsilon;
  const Term classes = site.builder.Integer(site[0].shape().back());
  return site[0] * AsSingle(site.builder.Constant(1 - epsilon)) + AsSingle(epsilon / classes);
}

}  // namespace sotd::ops
