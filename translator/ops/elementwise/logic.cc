// Logical and bitwise ops.

#include "translator/ops/family.h"

namespace sotd::ops {
namespace {

// The other bitwise ops of integers follow from this one.
Term CommonBits(const Site& site) { return Pointwise(Primitive::kBitwiseAnd, {site[0], site[1]}); }

bool IsOfBits(const Site& site) { return IsInteger(site.result_dtype()); }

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

Lowered LowerNot(Site& site) {
  return IsOfBits(site) ? -1.0 - site[0] : IfEqual(site[0], 0.0, 1.0, 0.0);
}

}  // namespace sotd::ops
