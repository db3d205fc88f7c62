// Losses that compare a prediction with a label, element by element.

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

}  // namespace

std::vector<Rule> LossRules() {
  return {
      {"bce_loss", "Tensor x, Data label", BinaryCrossEntropy, kFloats},
      {"huber_loss", "Tensor x, Tensor label, float delta", Huber, kFloats},
      {"sigmoid_cross_entropy_with_logits",
       "Tensor x, Data label, Data? weight, bool normalize, int ignore_index", SigmoidCrossEntropy,
       kFloats},
  };
}

}  // namespace sotd::sir
