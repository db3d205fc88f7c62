// Logical and bitwise ops.

#include "translator/ops/family.h"

namespace sotd::ops {

Outcome UnpromotedRule(Context& call) {
  RETURN_IF_ERROR(SameDType(call, call.tensor("x"), call.tensor("y")));
  return ArithmeticRule(call);
}

Outcome LogicalRule(Context& call) {
  ASSIGN_OR_RETURN(Argument result, UnpromotedRule(call));
  call.op().results[0].meta.dtype = DType::kBool;
  return result;
}

Lowered LowerAnd(Site& site) { return IfEqual(site[0], 0.0, 0.0, Truth(site[1])); }
Lowered LowerOr(Site& site) { return IfEqual(site[0], 0.0, Truth(site[1]), 1.0); }
Lowered LowerXor(Site& site) { return IfEqual(Truth(site[0]), Truth(site[1]), 0.0, 1.0); }
Lowered LowerNot(Site& site) { return IfEqual(site[0], 0.0, 1.0, 0.0); }

}  // namespace sotd::ops
