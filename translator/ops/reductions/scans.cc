// Ops that accumulate along an axis.

#include "translator/ops/family.h"

namespace sotd::ops {

Outcome CumulativeSumRule(Context& call) {
  const Tensor x = call.tensor("x");
  Shape shape = call.flag("flatten") ? Shape{ElementCount(x.shape)} : x.shape;
  if (shape.empty()) return NotSupported("a tensor without axes");
  ASSIGN_OR_RETURN(const int64_t axis, Axis(call.integer("axis"), std::ssize(shape)));
  call.Describe({"x"}, forms::Axis{axis});
  if (call.flag("exclusive") || call.flag("reverse"))
    call.LeaveToPaddle("it is exclusive or reversed");
  return call.New(x.dtype, std::move(shape));
}

Lowered LowerCumulativeSum(Site& site, const forms::Axis& form) {
  if (site.result_dtype() == DType::kBool) return Refuse("its result is of bools");
  return CumulativeSum(Reshape(site.AsResult(0), site.ResultShape()), form.axis);
}

}  // namespace sotd::ops
