// Arithmetic on tensors and numbers, which broadcast and are converted to the result's dtype.

#include <cmath>

#include "translator/ops/elementwise/promotion.h"
#include "translator/ops/family.h"

namespace sotd::ops {
namespace {

constexpr double kMaxUnrolledPower = 8;

Term Arithmetic(Primitive primitive, const Site& site) {
  const Term y = Pointwise(primitive, {site.AsResult(0), site.AsResult(1)});
  return site.result_dtype() == DType::kBool ? Truth(y) : y;
}

// A divisor of zero fails the call.
Term IntegerQuotient(Site& site) {
  const Term divisor = site.AsResult(1);
  if (site.Number(1).value_or(0) == 0) FailIfAny(IfEqual(divisor, 0.0, 1.0, 0.0));
  return FloorDivide(site.AsResult(0), divisor);
}

struct Division {
  Term quotient;
  Term remainder;
};

// As Python's `divmod`. Neither has a gradient.
Division FloatDivision(const Site& site) {
  const Term a = StopGradient(site.AsResult(0));
  const Term b = StopGradient(site.AsResult(1));
  const Term rest = Pointwise(Primitive::kRemainder, {a, b});
  const auto if_signs_differ = [&](Term then, Term otherwise) {
    return IfLess(IfLess(b, 0.0, -rest, rest), 0.0, then, otherwise);
  };
  const Term truncated = (a - rest) / b;
  const Term rough = if_signs_differ(truncated - 1.0, truncated);
  const Term whole = IfLess(0.5, rough - Floor(rough), Floor(rough) + 1.0, Floor(rough));
  return {IfEqual(b, 0.0, a / b, IfEqual(rough, 0.0, a / b * 0.0, whole)),
          if_signs_differ(rest + b, rest)};
}

Term IntegerPower(Term x, int exponent) {
  Term power = Broadcast(Converted(x.builder->Integer(1), x.dtype()), x.shape());
  for (int i = 0; i < std::abs(exponent); ++i) power = power * x;
  return exponent < 0 ? 1.0 / power : power;
}

// In a power by a number, Paddle's vectors overlook the sign of a zero or an infinity.
Term BaseOfPower(Term x) {
  const Term size = Abs(x);
  return ByPaddleLanes(IfEqual(size, HUGE_VAL, size, x + 0.0), x);
}

}  // namespace

Outcome ArithmeticRule(Context& call) {
  ASSIGN_OR_RETURN(TensorMeta common, Unify(call));
  call.Describe({"x", "y"});
  return call.New(common.dtype, std::move(common.shape));
}

// Integer kernels reject a zero divisor or a negative exponent.
Outcome CheckedArithmeticRule(Context& call) {
  ASSIGN_OR_RETURN(Argument result, ArithmeticRule(call));
  call.op().can_raise = !IsFloat(call.op().results[0].meta.dtype);
  return result;
}

Lowered LowerAdd(Site& site) { return Arithmetic(Primitive::kAdd, site); }

Lowered LowerSubtract(Site& site) { return Arithmetic(Primitive::kSubtract, site); }

// Paddle multiplies by a number with `scale`, whose bias of zero takes the sign off a zero.
Lowered LowerMultiply(Site& site) {
  const Term y = Arithmetic(Primitive::kMultiply, site);
  const bool scales = !site.IsTensor(0) || !site.IsTensor(1);
  return scales && site.gives_floats() ? y + 0.0 : y;
}

Lowered LowerDivide(Site& site) { return Arithmetic(Primitive::kDivide, site); }

Saves SavesOfDivide(const sir::Op& op) {
  return NeedsGradient(op, 1) ? Saves{.operands = {1}, .results = {0}} : KeepsSecond(op);
}

Outcome FloorDivideRule(Context& call) {
  ASSIGN_OR_RETURN(Argument result, CheckedArithmeticRule(call));
  call.op().results[0].meta.stop_gradient = true;
  return result;
}

Lowered LowerFloorDivide(Site& site) {
  return site.gives_floats() ? FloatDivision(site).quotient : IntegerQuotient(site);
}

Lowered LowerRemainder(Site& site) {
  const Term a = site.AsResult(0);
  const Term b = site.AsResult(1);
  if (!site.gives_floats()) return a - IntegerQuotient(site) * b;
  return WithGradientOf(FloatDivision(site).remainder, a - StopGradient(Floor(a / b)) * b);
}

// Unlike the operator, the op keeps an integer tensor's dtype whatever the exponent.
Outcome PowerOfNumberRule(Context& call) {
  const DType dtype = call.tensor("x").dtype;
  if (dtype == DType::kBool) return NotSupported("a power of bools");
  if (!IsFloat(dtype) && call.NumberType(call.argument("y")) != ScalarType::kInt) {
    return NotSupported("a fractional power of integers");
  }
  return CheckedArithmeticRule(call);
}

Lowered LowerPower(Site& site) {
  const Term x = site.AsResult(0);
  const bool is_by_number = !site.IsTensor(1) && site.gives_floats();
  // Paddle takes such a number as a C float.
  std::optional<double> exponent = site.Number(1);
  if (exponent && is_by_number) exponent = static_cast<float>(*exponent);
  const Term base = is_by_number ? WithSlope(BaseOfPower(x), x, site.builder.Constant(1)) : x;
  if (exponent == 0.5) {
    const Term y = IfEqual(x, -HUGE_VAL, HUGE_VAL, Abs(Sqrt(x)));
    return WithSlope(y, x, 0.5 / y);
  }
  if (!exponent || *exponent == 0 || *exponent != std::trunc(*exponent) ||
      std::abs(*exponent) > kMaxUnrolledPower) {
    return Power(base, is_by_number ? AsSingle(site.AsResult(1)) : site[1]);
  }
  const int n = static_cast<int>(*exponent);
  const auto power = [&](int k) { return IntegerPower(k % 2 == 0 || k == 1 ? x : base, k); };
  const Term lower = power(n - 1);
  return site.builder.WithGradient(power(n), x, [=](Term dy) { return dy * *exponent * lower; });
}

Outcome ScaleRule(Context& call) {
  Tensor x = call.tensor("x");
  // The kernel truncates its numbers to the tensor's dtype, which the form does not say.
  const auto is_exact = [&](std::string_view name) {
    const double* value = call.argument(name).constant.As<double>();
    if (value == nullptr) return call.NumberType(call.argument(name)) != ScalarType::kFloat;
    return *value == std::trunc(*value) && std::abs(*value) <= 0x1p24;
  };
  if (IsFloat(x.dtype) || (is_exact("scale") && is_exact("bias"))) {
    call.Describe({"x", "scale", "bias"},
                  forms::Scale{.bias_after_scale = call.flag("bias_after_scale")});
  } else {
    call.LeaveToPaddle("it scales integers by a float");
  }
  return call.New(x.dtype, std::move(x.shape));
}

Lowered LowerScale(Site& site, const forms::Scale& form) {
  if (site.IsTensor(1) || site.IsTensor(2)) return Refuse("a tensor gives its scale or bias");
  const Term scale = site.AsResult(1);
  const Term bias = site.AsResult(2);
  return form.bias_after_scale ? site[0] * scale + bias : (site[0] + bias) * scale;
}

Outcome AddAllRule(Context& call) {
  std::vector<Tensor> pieces = call.tensors("x");
  // Paddle passes over a piece without axes when it compares the shapes. Its gradient would get
  // one.
  const auto is_single = [&](const Tensor& x) {
    return x.rank() == 1 && call.Equal(x.shape[0], 1);
  };
  if (call.op().differentiated.empty() && std::ranges::any_of(pieces, is_single)) {
    for (Tensor& x : pieces) {
      if (x.rank() == 0) x.shape = {1};
    }
  }
  if (std::ranges::any_of(pieces, [&](const Tensor& x) { return x.rank() != pieces[0].rank(); }))
    return NotSupported("pieces of different ranks");
  RETURN_IF_ERROR(CheckAlike(call, pieces));
  call.Describe({"x"});
  return call.New(pieces[0].dtype, pieces[0].shape);
}

Lowered LowerAddAll(Site& site) {
  Term sum = site[0];
  for (size_t i = 1; i < site.operands.size(); ++i) sum = sum + site[i];
  return sum;
}

Outcome LerpRule(Context& call) {
  Tensor x = call.tensor("x");
  for (const Tensor& other : {call.tensor("y"), call.tensor("weight")}) {
    if (other.dtype != x.dtype) return NotSupported("tensors of different dtypes");
    ASSIGN_OR_RETURN(x.shape, CommonShape(call, x.shape, other.shape));
  }
  call.Describe({"x", "y", "weight"});
  return call.New(x.dtype, std::move(x.shape));
}

// The primitives would give x the gradient dy - dy * weight, which cancels for a weight near 1, and
// is NaN for an infinite one.
Lowered LowerLerp(Site& site) {
  const Term weight = StopGradient(site[2]);
  const Term x = site[0];
  const Term y = site[1];
  return WithGradientOf(x + weight * (y - x), (1.0 - weight) * x + weight * y);
}

Saves SavesOfLerp(const sir::Op& /*op*/) { return {.operands = {2}}; }

}  // namespace sotd::ops
