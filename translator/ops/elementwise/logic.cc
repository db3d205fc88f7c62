// Logical and bitwise ops.

#include "translator/ops/family.h"

namespace sotd::ops {
namespace {

// The other bitwise ops of integers follow from this one.
Term CommonBits(const Site& site) { return Pointwise(Primitive::kBitwiseAnd, {site[0], site[1]}); }

bool IsOfBits(const Site& site) { return IsInteger(site.result_dtype()); }

double WidthOf(const Site& site) {
  return 8.0 * static_cast<double>(sir::ByteCount(site.result_dtype()));
}

// `beyond` where the shift is negative, or by the whole width or more.
Term IfShiftFits(const Site& site, Term shifted, TermOrNumber beyond) {
  return IfLess(site[1], 0.0, beyond, IfLess(site[1], WidthOf(site), shifted, beyond));
}

}  // namespace

Outcome UnpromotedRule(Context& call) {
  RETURN_IF_ERROR(SameDType(call, call.tensor("x"), call.tensor("y")));
  return ArithmeticRule(call);
}

Outcome LogicalRule(Context& call) {
  ASSIGN_OR_RETURN(Argument result, UnpromotedRule(call));
  call.op().results[0].meta.dtype = DType::kBool;
  return result;
}

Lowered LowerAnd(Site& site) {
  return IsOfBits(site) ? CommonBits(site) : IfEqual(site[0], 0.0, 0.0, Truth(site[1]));
}

Lowered LowerOr(Site& site) {
  return IsOfBits(site) ? site[0] + site[1] - CommonBits(site)
                        : IfEqual(site[0], 0.0, Truth(site[1]), 1.0);
}

Lowered LowerXor(Site& site) {
  return IsOfBits(site) ? site[0] + site[1] - CommonBits(site) * 2.0
                        : IfEqual(Truth(site[0]), Truth(site[1]), 0.0, 1.0);
}

Outcome ShiftRule(Context& call) {
  ASSIGN_OR_RETURN(Argument result, UnpromotedRule(call));
  call.Describe({"x", "y"}, forms::Shift{.keeps_sign = call.flag("is_arithmetic")});
  return result;
}

Lowered LowerShiftLeft(Site& site, const forms::Shift& /*form*/) {
  return IfShiftFits(site, Pointwise(Primitive::kShiftLeft, {site[0], site[1]}), 0.0);
}

Lowered LowerShiftRight(Site& site, const forms::Shift& form) {
  const Term shifted = Pointwise(Primitive::kShiftRight, {site[0], site[1]});
  if (form.keeps_sign) return IfShiftFits(site, shifted, IfLess(site[0], 0.0, -1.0, 0.0));
  const Term low_bits =
      Pointwise(Primitive::kShiftLeft, {site.builder.Integer(2), WidthOf(site) - 1 - site[1]}) -
      1.0;
  return IfShiftFits(site, Pointwise(Primitive::kBitwiseAnd, {shifted, low_bits}), 0.0);
}

Lowered LowerNot(Site& site) {
  return IsOfBits(site) ? -1.0 - site[0] : IfEqual(site[0], 0.0, 1.0, 0.0);
}

}  // namespace sotd::ops
