// Ops that make a tensor of one number, or of none.

#include <cmath>

#include "translator/ops/family.h"

namespace sotd::ops {
namespace {

DType LikeDType(Context& call) {
  const DType dtype = call.has("dtype") ? call.dtype("dtype") : call.tensor("x").dtype;
  call.RunAs(dtype);
  return dtype;
}

}  // namespace

Outcome FullRule(Context& call) {
  call.Describe({"value"});
  return call.Filled(call.dtype("dtype"), call.sizes("shape"), call.argument("value").constant);
}

Outcome FullOfTensorRule(Context& call) {
  if (!call.Equal(ElementCount(call.tensor("value").shape), 1))
    return NotSupported("a value that is not one number");
  call.RunAs(call.dtype("dtype"));
  call.Describe({"value"});
  return call.New(call.dtype("dtype"), call.sizes("shape"));
}

// This kernel alone checks that the number fits the dtype.
Outcome FullLikeRule(Context& call) {
  constexpr double kFitsEveryNumberType = 2e9;
  const DType dtype = LikeDType(call);
  const double magnitude = std::abs(call.real("value"));
  const bool surely_fits =
      dtype == DType::kBool ? call.real("value") == 0 || call.real("value") == 1
                            : magnitude < kFitsEveryNumberType ||
                                  (IsFloat(dtype) && (magnitude < 3.4e38 || std::isinf(magnitude)));
  call.op().can_raise = !call.argument("value").is_constant() || !surely_fits;
  call.Describe({"value"});
  return call.New(dtype, call.tensor("x").shape);
}

// Only eager mode has these.
Outcome OnesOrZerosRule(Context& call) {
  const bool is_like = call.has("x");
  call.Describe({});
  call.op().form.operands = {{.constant = Constant::Int(call.rule().callee[0] == 'o' ? 1 : 0)}};
  return call.New(is_like ? LikeDType(call) : call.dtype("dtype"),
                  is_like ? call.tensor("x").shape : call.sizes("shape"));
}

Lowered LowerFull(Site& site) {
  if (site.op.can_raise) return Refuse("Paddle must check its value");
  return Broadcast(Reshape(site.AsResult(0), {}), site.ResultShape());
}

Outcome EmptyRule(Context& call) {
  call.op().leaves_unset = true;
  return call.New(call.dtype("dtype"), call.sizes("shape"));
}

Outcome EmptyLikeRule(Context& call) {
  call.op().leaves_unset = true;
  return call.New(LikeDType(call), call.tensor("x").shape);
}

Outcome EyeRule(Context& call) {
  call.Describe({});
  return call.New(call.dtype("dtype"), {call.size("rows"), call.size("columns")});
}

Lowered LowerEye(Site& site) {
  const Shape& shape = site.ResultShape();
  const Term ones = OneHot(Positions(site.builder, shape, 0), shape, 1);
  return Converted(ones, ComputedAs(site.result_dtype()));
}

}  // namespace sotd::ops
