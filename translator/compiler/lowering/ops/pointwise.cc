// Arithmetic, comparisons and masks.

#include <cmath>

#include "translator/compiler/lowering/ops/families.h"

namespace sotd::compiler {
namespace {

constexpr double kMaxUnrolledPower = 8;

template <Primitive kPrimitive>
Results Arithmetic(Site& site) {
  const Term y = Pointwise(kPrimitive, {site.AsResult(0), site.AsResult(1)});
  return {site.result_dtype() == DType::kBool ? Truth(y) : y};
}

// Paddle multiplies by a number with `scale`, whose bias of zero takes the sign off a zero.
Results Multiply(Site& site) {
  const Term y = Arithmetic<Primitive::kMultiply>(site)[0];
  const bool scales =
      !site.op.form.operands[0].is_tensor() || !site.op.form.operands[1].is_tensor();
  return {scales && site.gives_floats() ? y + 0.0 : y};
}

Results SumOfAll(Site& site) {
  Term sum = site[0];
  for (size_t i = 1; i < site.operands.size(); ++i) sum = sum + site[i];
  return {sum};
}

// Only of integers, by a number: it cannot fail.
std::optional<Term> IntegerQuotient(Site& site) {
  const Term divisor = site[1];
  if (!sir::IsInteger(site.result_dtype()) || site.op.form.operands[1].is_tensor() ||
      !site.builder.RequireAtLeast(divisor.node().as<Scalar>().integer, 1)) {
    return std::nullopt;
  }
  return FloorDivide(site.AsResult(0), divisor);
}

Results FloorDivideOp(Site& site) {
  const std::optional<Term> quotient = IntegerQuotient(site);
  return quotient ? Results{*quotient} : Results{};
}

Results Remainder(Site& site) {
  const std::optional<Term> quotient = IntegerQuotient(site);
  return quotient ? Results{site.AsResult(0) - *quotient * site[1]} : Results{};
}

Results Clip(Site& site) {
  const std::optional<double> low = site.Number(1);
  const std::optional<double> high = site.Number(2);
  if (!low || !high || !(*low <= *high)) return {};
  const Term x = site[0];
  if (!site.gives_floats()) return {Clamp(x, site[1], site[2])};
  return {site.builder.WithGradient(Clamp(x, *low, *high), x, [=](Term dy) {
    return IfLessEqual(*low, x, IfLessEqual(x, *high, dy, 0.0), 0.0);
  })};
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

Results PowerOp(Site& site) {
  const std::optional<double> exponent = site.Number(1);
  const Term x = site.AsResult(0);
  const bool is_by_number = !site.op.form.operands[1].is_tensor() && site.gives_floats();
  const Term base = is_by_number ? WithSlope(BaseOfPower(x), x, site.builder.Constant(1)) : x;
  if (exponent == 0.5) {
    const Term y = IfEqual(x, -HUGE_VAL, HUGE_VAL, Abs(Sqrt(x)));
    return {WithSlope(y, x, 0.5 / y)};
  }
  if (!exponent || *exponent == 0 || *exponent != std::trunc(*exponent) ||
      std::abs(*exponent) > kMaxUnrolledPower) {
    return {Power(base, site[1])};
  }
  const int n = static_cast<int>(*exponent);
  const auto power = [&](int k) { return IntegerPower(k % 2 == 0 || k == 1 ? x : base, k); };
  const Term lower = power(n - 1);
  return {site.builder.WithGradient(power(n), x, [=](Term dy) { return dy * *exponent * lower; })};
}

// NaN wins and passes no gradient. A tie shares the gradient.
template <bool kIsMaximum>
Results Extremum(Site& site) {
  const Term a = site.AsResult(0);
  const Term b = site.AsResult(1);
  if (!site.gives_floats()) return {kIsMaximum ? IfLess(a, b, b, a) : IfLess(b, a, b, a)};
  const Term otherwise = IfEqual(a, b, 0.5, 0.0);
  const Term a_share = kIsMaximum ? IfLess(b, a, 1.0, otherwise) : IfLess(a, b, 1.0, otherwise);
  const Term b_share = kIsMaximum ? IfLess(a, b, 1.0, otherwise) : IfLess(b, a, 1.0, otherwise);
  const Term y = IfEqual(b, b, kIsMaximum ? IfLess(a, b, b, a) : IfLess(b, a, b, a), b);
  return {WithExtraGradient(WithSlope(y, Broadcast(a, y.shape()), a_share), Broadcast(b, y.shape()),
                            [=](Term dy) { return dy * b_share; })};
}

Results Scale(Site& site) {
  if (site.op.form.operands[1].is_tensor() || site.op.form.operands[2].is_tensor()) return {};
  const Term scale = site.AsResult(1);
  const Term bias = site.AsResult(2);
  return {site.Flag("bias_after_scale") ? site[0] * scale + bias : (site[0] + bias) * scale};
}

Results Cast(Site& site) { return {site.AsResult(0)}; }

// Paddle takes floats as equal if they are this close.
Term IsEqual(Term a, Term b) {
  constexpr double kTolerance = 1e-15;
  if (sir::IsInteger(a.dtype())) return IfEqual(a, b, 1.0, 0.0);
  return IfEqual(a, b, 1.0, IfLess(Abs(a - b), kTolerance, 1.0, 0.0));
}

template <Term (*kTest)(Term, Term)>
Results Comparison(Site& site) {
  const std::optional<DType> dtype = sir::DTypeNamed(site.op.form.Get<std::string>("dtype"));
  if (!dtype || (*dtype != DType::kFloat32 && *dtype > DType::kInt64)) return {};
  return {kTest(site.As(0, *dtype), site.As(1, *dtype))};
}

Term IsUnequal(Term a, Term b) { return IfEqual(IsEqual(a, b), 0.0, 1.0, 0.0); }
Term IsLess(Term a, Term b) { return IfLess(a, b, 1.0, 0.0); }
Term IsAtMost(Term a, Term b) { return IfLessEqual(a, b, 1.0, 0.0); }
Term IsGreater(Term a, Term b) { return IsLess(b, a); }
Term IsAtLeast(Term a, Term b) { return IsAtMost(b, a); }

Results And(Site& site) { return {IfEqual(site[0], 0.0, 0.0, Truth(site[1]))}; }
Results Or(Site& site) { return {IfEqual(site[0], 0.0, Truth(site[1]), 1.0)}; }
Results Xor(Site& site) { return {IfEqual(Truth(site[0]), Truth(site[1]), 0.0, 1.0)}; }
Results Not(Site& site) { return {IfEqual(site[0], 0.0, 1.0, 0.0)}; }
Results Where(Site& site) { return {IfEqual(site[0], 0.0, site.AsResult(2), site.AsResult(1))}; }

template <bool kKeepsLower>
Results Triangle(Site& site) {
  const Term x = site[0];
  const Term row = Positions(site.builder, x.shape(), x.rank() - 2);
  const Term column = Positions(site.builder, x.shape(), x.rank() - 1);
  const Term edge = row + site.builder.Integer(site.Int("diagonal"));
  return {kKeepsLower ? IfLessEqual(column, edge, x, 0.0) : IfLessEqual(edge, column, x, 0.0)};
}

Results Dropout(Site& site) {
  const Term x = site[0];
  const double kept = 1.0F - static_cast<float>(site.Real("p"));
  if (!site.Flag("training")) return {site.Flag("upscale") ? x : x * kept};
  if (!site.draw) return {};
  const double scale = site.Flag("upscale") && kept > 0 ? 1 / static_cast<float>(kept) : 1;
  return {WithSlope(IfEqual(*site.draw, 0.0, 0.0, x * scale), x, *site.draw * scale)};
}

// NaN loses. A tie goes to the first operand.
template <bool kIsMaximum>
Results ExtremumOfNumbers(Site& site) {
  const Term a = site[0];
  const Term b = site[1];
  if (!site.gives_floats()) return {};
  return {IfEqual(b, b, kIsMaximum ? IfLessEqual(b, a, a, b) : IfLessEqual(a, b, a, b), a)};
}

}  // namespace

Lowerings PointwiseLowerings() {
  return {
      {"add", Arithmetic<Primitive::kAdd>},
      {"subtract", Arithmetic<Primitive::kSubtract>},
      {"multiply", Multiply},
      {"divide", Arithmetic<Primitive::kDivide>},
      {"add_n", SumOfAll},
      {"floor_divide", FloorDivideOp},
      {"remainder", Remainder},
      {"pow", PowerOp},
      {"maximum", Extremum<true>},
      {"minimum", Extremum<false>},
      {"scale", Scale},
      {"clip", Clip},
      {"cast", Cast},
      {"equal", Comparison<IsEqual>},
      {"not_equal", Comparison<IsUnequal>},
      {"less_than", Comparison<IsLess>},
      {"less_equal", Comparison<IsAtMost>},
      {"greater_than", Comparison<IsGreater>},
      {"greater_equal", Comparison<IsAtLeast>},
      {"logical_and", And},
      {"logical_or", Or},
      {"logical_xor", Xor},
      {"logical_not", Not},
      {"bitwise_and", And},
      {"bitwise_or", Or},
      {"bitwise_xor", Xor},
      {"bitwise_not", Not},
      {"where", Where},
      {"tril", Triangle<true>},
      {"triu", Triangle<false>},
      {"dropout", Dropout},
      {"fmax", ExtremumOfNumbers<true>},
      {"fmin", ExtremumOfNumbers<false>},
  };
}

}  // namespace sotd::compiler
