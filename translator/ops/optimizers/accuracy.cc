// The share of samples whose label is among their best classes.

#include <limits>

#include "translator/ops/family.h"

namespace sotd::ops {

// Returns that share, the number of those samples, and the number of all.
Outcome AccuracyRule(Context& call) {
  const Tensor x = call.tensor("x");
  const Tensor indices = call.tensor("indices");
  const Tensor label = call.tensor("label");
  if (x.rank() != 2 || !call.Equal(indices.shape, x.shape) ||
      !call.Equal(label.shape, {x.shape[0], 1}) || indices.dtype != DType::kInt64 ||
      label.dtype != DType::kInt64) {
    return NotSupported("such indices or labels");
  }
  call.op().can_raise = true;  // On a negative label.
  call.Describe({"indices", "label"});
  return Argument::Tuple(
      {call.New(DType::kFloat32, {}), call.New(DType::kInt32, {}), call.New(DType::kInt32, {})});
}

Lowered LowerAccuracy(Site& site) {
  const Term label = CheckedIndices(site[1], std::numeric_limits<int32_t>::max(), false);
  const Term is_correct = Max(IfEqual(site[0], label, 1.0, 0.0), {1});
  const Term correct = Reshape(Sum(Converted(is_correct, DType::kInt64), {0}), {});
  const Term total = site.builder.Integer(label.shape()[0]);
  return Terms{correct / total, correct, total};
}

}  // namespace sotd::ops
