// Ops that accumulate along an axis.

#include "translator/ops/family.h"

namespace sotd::ops {
namespace {

// The elements from `distance` places further on, and then `filler`.
Term Ahead(Term x, int64_t axis, int64_t distance, double filler) {
  const Term rest = Slice(x, axis, distance, x.shape()[axis] - distance);
  return PaddedWithValue(rest, axis, 0, distance, x.builder->Constant(filler));
}

// s[i] = terms[i] + x[i + 1] * s[i + 1], over twice the distance in each step.
Term NestedSums(Term terms, Term x, int64_t axis) {
  Term factors = Ahead(x, axis, 1, 0);
  for (int64_t distance = 1; distance < x.shape()[axis].hint(); distance *= 2) {
    const Term positions = Positions(*x.builder, x.shape(), axis);
    const Term end = x.builder->Integer(x.shape()[axis] - distance);
    terms = IfLess(positions, end, terms + factors * Ahead(terms, axis, distance, 0), terms);
    factors = factors * Ahead(factors, axis, distance, 0);
  }
  return terms;
}

}  // namespace

// Also of `cumprod`.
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

// The gradient divides by no element, so it holds at zeros too.
Lowered LowerCumulativeProduct(Site& site, const forms::Axis& form) {
  const Term x = site[0];
  const int64_t axis = form.axis;
  const Size& length = x.shape()[axis];
  const Term y = CumulativeProduct(x, axis);
  if (!site.gives_gradient() || length == 1) return y;
  if (!length.is_constant()) return Refuse("it needs a gradient along an axis that varies");
  const Term before =
      PaddedWithValue(Slice(y, axis, 0, length - 1), axis, 1, 0, site.builder.Constant(1));
  return site.builder.WithGradient(y, x, [=](Term dy) { return before * NestedSums(dy, x, axis); });
}

}  // namespace sotd::ops
