// Comparisons, and tests for NaN and infinities.

#include <cmath>

#include "translator/ops/elementwise/promotion.h"
#include "translator/ops/family.h"

namespace sotd::ops {
namespace {

// Paddle takes floats as equal if they are this close.
Term IsEqual(Term a, Term b) {
  constexpr double kTolerance = 1e-15;
  if (IsInteger(a.dtype())) return IfEqual(a, b, 1.0, 0.0);
  return IfEqual(a, b, 1.0, IfLess(Abs(a - b), kTolerance, 1.0, 0.0));
}

Term IsUnequal(Term a, Term b) { return IfEqual(IsEqual(a, b), 0.0, 1.0, 0.0); }

Term IsLess(Term a, Term b) { return IfLess(a, b, 1.0, 0.0); }

Term IsAtMost(Term a, Term b) { return IfLessEqual(a, b, 1.0, 0.0); }

Term IsGreater(Term a, Term b) { return IsLess(b, a); }

Term IsAtLeast(Term a, Term b) { return IsAtMost(b, a); }

Lowered Compare(const Site& site, DType dtype, Term (*test)(Term, Term)) {
  if (dtype != ComputedAs(dtype) && !IsDiscrete(dtype))
    return Refuse("it compares in a dtype that kernels lack");
  return test(site.As(0, dtype), site.As(1, dtype));
}

}  // namespace

Outcome CompareRule(Context& call) {
  ASSIGN_OR_RETURN(TensorMeta common, Unify(call));
  call.Describe({"x", "y"}, forms::Compared{.dtype = common.dtype});
  Argument result = call.New(DType::kBool, std::move(common.shape));
  call.op().results[0].meta.stop_gradient = true;
  return result;
}

Lowered LowerEqual(Site& site, const forms::Compared& form) {
  return Compare(site, form.dtype, IsEqual);
}

Lowered LowerNotEqual(Site& site, const forms::Compared& form) {
  return Compare(site, form.dtype, IsUnequal);
}

Lowered LowerLess(Site& site, const forms::Compared& form) {
  return Compare(site, form.dtype, IsLess);
}

Lowered LowerAtMost(Site& site, const forms::Compared& form) {
  return Compare(site, form.dtype, IsAtMost);
}

Lowered LowerGreater(Site& site, const forms::Compared& form) {
  return Compare(site, form.dtype, IsGreater);
}

Lowered LowerAtLeast(Site& site, const forms::Compared& form) {
  return Compare(site, form.dtype, IsAtLeast);
}

Outcome PredicateRule(Context& call) {
  call.Describe({"x"});
  return call.New(DType::kBool, call.tensor("x").shape);
}

Lowered LowerIsNan(Site& site) { return IfEqual(site[0], site[0], 0.0, 1.0); }
Lowered LowerIsInfinite(Site& site) { return IfEqual(Abs(site[0]), HUGE_VAL, 1.0, 0.0); }
Lowered LowerIsFinite(Site& site) { return IfLess(Abs(site[0]), HUGE_VAL, 1.0, 0.0); }

}  // namespace sotd::ops
