// Losses that compare a prediction with a label.

#include "translator/sir/rules/shapes.h"

namespace sotd::sir {
namespace {

absl::StatusOr<Tensor> CheckedPrediction(Context& call) {
  Tensor x = call.tensor("x");
  const Tensor label = call.tensor("label");
  RETURN_IF_ERROR(SameDType(call, x, label));
  if (!call.Equal(x.shape, label.shape)) return NotSupported("labels of another shape");
  return x;
}

// The kernel rejects a prediction that is no probability.
Outcome BinaryCrossEntropy(Context& call) {
  ASSIGN_OR_RETURN(Tensor x, CheckedPrediction(call));
  call.op().can_raise = true;
  call.Describe({"x", "label"});
  return call.New(x.dtype, std::move(x.shape));
}

Outcome Huber(Context& call) {
  ASSIGN_OR_RETURN(Tensor x, CheckedPrediction(call));
  call.Describe({"x", "label"}, {{"delta", call.real("delta")}});
  return call.New(x.dtype, std::move(x.shape));
}

Outcome SigmoidCrossEntropy(Context& call) {
  ASSIGN_OR_RETURN(Tensor x, CheckedPrediction(call));
  if (call.has("weight")) return NotSupported("weights for the positive labels");
  call.Describe({"x", "label"}, {{"normalize", call.flag("normalize")},
                                 {"ignore_index", call.integer("ignore_index")}});
  return call.New(x.dtype, std::move(x.shape));
}

// Paddle's Python reduces the result itself.
Outcome KullbackLeibler(Context& call) {
  ASSIGN_OR_RETURN(Tensor x, CheckedPrediction(call));
  if (call.text("reduction") != "none" || x.rank() == 0) return NotSupported("such a divergence");
  call.Describe({"x", "label"}, {{"log_target", call.flag("log_target")}});
  return call.New(x.dtype, std::move(x.shape));
}

// The classes are on the second axis. Returns the loss, and the sum of the labels' weights.
Outcome NegativeLogLikelihood(Context& call) {
  const Tensor x = call.tensor("x");
  const Tensor label = call.tensor("label");
  const std::string reduction(call.text("reduction"));
  if ((x.rank() != 2 && x.rank() != 4) || label.dtype != DType::kInt64 ||
      (reduction != "none" && reduction != "sum" && reduction != "mean")) {
    return NotSupported("such a loss");
  }
  Shape samples = x.shape;
  samples.erase(samples.begin() + 1);
  if (!call.Equal(label.shape, samples)) return NotSupported("labels of another shape");
  if (call.has("weight")) {
    RETURN_IF_ERROR(SameDType(call, x, call.tensor("weight")));
    if (!call.Equal(call.tensor("weight").shape, {x.shape[1]})) return NotSupported("such weights");
  }
  call.op().can_raise = true;
  call.Describe({"x", "label", "weight"},
                {{"ignore_index", call.integer("ignore_index")}, {"reduction", reduction}});
  return Argument::Tuple(
      {call.New(x.dtype, reduction == "none" ? samples : Shape{}), call.New(x.dtype, {})});
}

Outcome SmoothLabels(Context& call) {
  Tensor x = call.tensor("x");
  if (x.rank() == 0 || call.has("prior")) return NotSupported("such smoothing");
  call.Describe({"x"}, {{"epsilon", call.real("epsilon")}});
  return call.New(x.dtype, std::move(x.shape));
}

}  // namespace

std::vector<Rule> LossRules() {
  return {
      {"bce_loss", "Tensor x, Data label", BinaryCrossEntropy, kFloats},
      {"huber_loss", "Tensor x, Tensor label, float delta", Huber, kFloats},
      {"sigmoid_cross_entropy_with_logits",
       "Tensor x, Data label, Data? weight, bool normalize, int ignore_index", SigmoidCrossEntropy,
       kFloats},
      {"kldiv_loss", "Tensor x, Data label, str reduction, bool log_target", KullbackLeibler,
       kFloats},
      {"nll_loss", "Tensor x, Data label, Data? weight, int ignore_index, str reduction",
       NegativeLogLikelihood, kFloats},
      {"label_smooth", "Tensor x, Data? prior, float epsilon", SmoothLabels, kFloats},
  };
}

}  // namespace sotd::sir
