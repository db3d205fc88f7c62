// Ops that pick each element from one of their operands.

#include <cmath>

#include "translator/ops/family.h"

namespace sotd::ops {
namespace {

// NaN wins and passes no gradient. A tie shares the gradient, but in Paddle's higher rule it goes
// to the second operand.
template <bool kIsMaximum>
Term Extremum(const Site& site) {
  const Term a = site.AsResult(0);
  const Term b = site.AsResult(1);
  if (!site.gives_floats()) return kIsMaximum ? IfLess(a, b, b, a) : IfLess(b, a, b, a);
  const Term y = IfEqual(b, b, kIsMaximum ? IfLess(a, b, b, a) : IfLess(b, a, b, a), b);
  const Term is_tie = IfEqual(a, b, 1.0, 0.0);
  const Term a_wins = kIsMaximum ? IfLess(b, a, 1.0, 0.0) : IfLess(a, b, 1.0, 0.0);
  const Term b_wins = kIsMaximum ? IfLess(a, b, 1.0, 0.0) : IfLess(b, a, 1.0, 0.0);
  const auto rule = [=](Term wins, Term higher_slope) {
    return [=](Term dy) { return WithSlope(dy * wins + dy * 0.5 * is_tie, dy, higher_slope); };
  };
  return WithExtraGradient(
      y.builder->WithGradient(y, Broadcast(a, y.shape()), rule(a_wins, a_wins)),
      Broadcast(b, y.shape()), rule(b_wins, 1.0 - a_wins));
}

// NaN loses. A tie goes to the first operand.
template <bool kIsMaximum>
Lowered ExtremumOfNumbers(const Site& site) {
  const Term a = site[0];
  const Term b = site[1];
  if (!site.gives_floats()) return Refuse("its operands are integers");
  return IfEqual(b, b, kIsMaximum ? IfLessEqual(b, a, a, b) : IfLessEqual(a, b, a, b), a);
}

template <bool kKeepsLower>
Term Triangle(const Site& site, int64_t diagonal) {
  const Term x = site[0];
  const Term row = Positions(site.builder, x.shape(), x.rank() - 2);
  const Term column = Positions(site.builder, x.shape(), x.rank() - 1);
  const Term edge = row + site.builder.Integer(diagonal);
  return kKeepsLower ? IfLessEqual(column, edge, x, 0.0) : IfLessEqual(edge, column, x, 0.0);
}

}  // namespace

Lowered LowerMaximum(Site& site) { return Extremum<true>(site); }
Lowered LowerMinimum(Site& site) { return Extremum<false>(site); }
Lowered LowerFmax(Site& site) { return ExtremumOfNumbers<true>(site); }
Lowered LowerFmin(Site& site) { return ExtremumOfNumbers<false>(site); }

Lowered LowerHeaviside(Site& site) {
  const Term x = Broadcast(site[0], site.ResultShape());
  const Term at_zero = Broadcast(site[1], site.ResultShape());
  const Term y = IfEqual(x, 0.0, at_zero, IfLess(0.0, x, 1.0, 0.0));
  return WithExtraGradient(WithSlope(y, at_zero, IfEqual(x, 0.0, 1.0, 0.0)), x,
                           [](Term dy) { return dy * 0.0; });
}

Lowered LowerCopySign(Site& site) {
  const Term x = Broadcast(site[0], site.ResultShape());
  const Term y = Pointwise(Primitive::kCopySign, {x, site[1]});
  const auto rule = [=](Term dy) { return IfEqual(x, 0.0, x, dy * (y / x)); };
  return WithExtraGradient(site.builder.WithGradient(y, x, rule),
                           Broadcast(site[1], site.ResultShape()), Zeros);
}

Outcome ClipRule(Context& call) {
  Tensor x = call.tensor("x");
  for (const char* name : {"min", "max"}) {
    if (!call.IsTensor(call.argument(name))) continue;
    const Tensor bound = call.tensor(name);
    if (!IsFloat(x.dtype) || bound.dtype != x.dtype || !call.Equal(ElementCount(bound.shape), 1))
      return NotSupported("a bound that is not one float of the tensor's dtype");
  }
  if (!call.argument("min").is_constant() || !call.argument("max").is_constant()) {
    call.op().can_raise = true;
  } else if (call.real("max") < call.real("min") ||
             (IsFloat(x.dtype) && std::isunordered(call.real("min"), call.real("max")))) {
    return WouldRaise("the bounds are in the wrong order");
  }
  const auto fits = [&](std::string_view name) {
    const Argument& bound = call.argument(name);
    return call.NumberType(bound) != ScalarType::kFloat ||
           (bound.is_constant() && std::abs(call.real(name)) < 0x1p31);
  };
  if (IsFloat(x.dtype) || (fits("min") && fits("max"))) {
    call.Describe({"x", "min", "max"});
  } else {
    call.op().can_raise = true;  // The bounds may overflow the dtype, and so change their order.
    call.LeaveToPaddle("it clips integers to a float that may not fit them");
  }
  return call.New(x.dtype, std::move(x.shape));
}

// Forward reads a bound that is a tensor as a number.
Saves SavesOfClip(const sir::Op& /*op*/) { return {.operands = {0}, .copied = {1, 2}}; }

Lowered LowerClip(Site& site) {
  const Term x = site[0];
  const Term low = Reshape(site.AsResult(1), {});
  const Term high = Reshape(site.AsResult(2), {});
  const std::optional<double> least = site.Number(1);
  const std::optional<double> most = site.Number(2);
  if (!least || !most) FailIfAny(IfLessEqual(low, high, 0.0, 1.0));
  if (!site.gives_floats()) return Clamp(x, low, high);
  const Term y = least && most ? Clamp(x, *least, *most) : Clamp(x, low, high);
  return site.builder.WithGradient(
      y, x, [=](Term dy) { return IfLessEqual(low, x, IfLessEqual(x, high, dy, 0.0), 0.0); });
}

Outcome WhereRule(Context& call) {
  const Tensor condition = call.tensor("condition");
  const Tensor x = call.tensor("x");
  const Tensor y = call.tensor("y");
  if (condition.dtype != DType::kBool) return WouldRaise("the condition is not of bools");
  RETURN_IF_ERROR(SameDType(call, x, y));
  if (!call.Equal(x.shape, y.shape) || !call.Equal(x.shape, condition.shape)) {
    return NotSupported("tensors of different shapes");
  }
  call.RunAs(x.dtype);
  call.Describe({"condition", "x", "y"});
  return call.New(x.dtype, x.shape);
}

Outcome MaskedFillRule(Context& call) {
  const Tensor x = call.tensor("x");
  const Tensor mask = call.tensor("mask");
  const Tensor value = call.tensor("value");
  RETURN_IF_ERROR(SameDType(call, x, value));
  if (mask.dtype != DType::kBool || value.rank() > 0 || x.rank() == 0)
    return NotSupported("such a mask or value");
  ASSIGN_OR_RETURN(Shape shape, CommonShape(call, x.shape, mask.shape));
  call.Describe({"mask", "value", "x"});
  // That gradient is not always the one of `where`.
  if (!value.stop_gradient) call.LeaveToPaddle("its value needs a gradient");
  return call.New(x.dtype, std::move(shape));
}

Lowered LowerWhere(Site& site) { return IfEqual(site[0], 0.0, site.AsResult(2), site.AsResult(1)); }

Saves SavesOfWhere(const sir::Op& op) {
  Saves saves = KeepsFirst(op);
  if (op.callee == "ops.masked_fill") saves.strided = {0};
  return saves;
}

Outcome TriangleRule(Context& call) {
  if (call.tensor("x").rank() < 2) return WouldRaise("not a matrix");
  return Mapped(call, forms::Triangle{.diagonal = call.integer("diagonal")});
}

Lowered LowerTril(Site& site, const forms::Triangle& form) {
  return Triangle<true>(site, form.diagonal);
}

Lowered LowerTriu(Site& site, const forms::Triangle& form) {
  return Triangle<false>(site, form.diagonal);
}

}  // namespace sotd::ops
