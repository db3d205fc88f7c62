// The circular and hyperbolic functions, and their inverses.

#include <cmath>
#include <numbers>

#include "translator/ops/family.h"

namespace sotd::ops {
namespace {

// From here on, x * x + 1 rounds to x * x in either precision.
constexpr double kLarge = 0x1p28;

Term Atan(Term x) { return Pointwise(Primitive::kAtan, {x}); }

// An odd function, from its value at |x|.
Term Odd(Term x, Term of_magnitude) {
  return IfLess(x, 0.0, -of_magnitude, IfEqual(x, 0.0, x, of_magnitude));
}

Term Over(Term y, Term x, Term divisor) {
  return x.builder->WithGradient(y, x, [=](Term dy) { return dy / divisor; });
}

// Half of e^|x|, which stays finite for longer than e^|x|. So the exponent is shifted: by more than
// log 2, and by so short a number that the difference is exact. For this one, the factor that makes
// up for it is nearly a float too.
Term HalfExp(Term x) {
  constexpr double kShift = 0.8125;
  return Exp(Abs(x) - kShift) * (std::exp(kShift) / 2);
}

Term Cosh(Term x) {
  const Term rising = HalfExp(x);
  return IfEqual(x, 0.0, 1.0, rising + 0.25 / rising);
}

// The exponentials cancel near zero, where the Taylor series serves.
Term Sinh(Term x) {
  const Term square = x * x;
  const int last = IsDouble(x) ? 19 : 9;
  Term series = x.builder->Constant(1 / std::tgamma(last + 1));
  for (int n = last - 2; n >= 3; n -= 2) series = 1 / std::tgamma(n + 1) + square * series;
  const Term rising = HalfExp(x);
  const Term falling = 0.25 / rising;
  const Term far = IfLess(x, 0.0, falling - rising, rising - falling);
  return IfLess(Abs(x), 1.0, x + x * square * series, far);
}

// The slope of each is the other, to any order.
Term Hyperbolic(Term x, bool is_odd) {
  return x.builder->WithGradient(is_odd ? Sinh(x) : Cosh(x), x,
                                 [=](Term dy) { return dy * Hyperbolic(x, !is_odd); });
}

}  // namespace

Term LowerSin(Term x) { return Sin(x); }
Term LowerCos(Term x) { return Cos(x); }
Term LowerTan(Term x) { return Over(Sin(x) / Cos(x), x, Cos(x) * Cos(x)); }

Term LowerAsin(Term x) { return Over(Atan(x / Sqrt((1.0 - x) * (1.0 + x))), x, Sqrt(1.0 - x * x)); }

Term LowerAcos(Term x) {
  return Over(Atan(Sqrt((1.0 - x) / (1.0 + x))) * 2.0, x, -Sqrt(1.0 - x * x));
}

Term LowerAtan(Term x) { return Over(Atan(x), x, 1.0 + x * x); }

Term LowerSinh(Term x) { return Hyperbolic(x, /*is_odd=*/true); }
Term LowerCosh(Term x) { return Hyperbolic(x, /*is_odd=*/false); }

Term LowerAsinh(Term x) {
  const Term size = Abs(x);
  const Term root = Sqrt(x * x + 1.0);
  const Term y =
      IfLess(size, kLarge, Log1p(size + x * x / (1.0 + root)), Log(size) + std::numbers::ln2);
  return Over(Odd(x, y), x, LowerSqrt(x * x + 1.0));
}

Term LowerAcosh(Term x) {
  const Term excess = x - 1.0;
  const Term near = IfLess(x, 1.0, NAN, Log1p(excess + Sqrt(excess * (x + 1.0))));
  return Over(IfLess(x, kLarge, near, Log(x) + std::numbers::ln2), x, LowerSqrt(x * x - 1.0));
}

Term LowerAtanh(Term x) {
  const Term size = Abs(x);
  return Over(Odd(x, Log1p(size * 2.0 / (1.0 - size)) * 0.5), x, 1.0 - x * x);
}

Outcome Atan2Rule(Context& call) {
  Tensor x = call.tensor("x");
  RETURN_IF_ERROR(CheckAlike(call, {x, call.tensor("y")}));
  if (!IsFloat(x.dtype)) return NotSupported("an angle of integers");
  call.Describe({"x", "y"});
  return call.New(x.dtype, std::move(x.shape));
}

// The signs of zeros count.
Lowered LowerAtan2(Site& site) {
  const Term rise = site[0];
  const Term run = site[1];
  const Term ratio = IfEqual(Abs(rise), Abs(run), Truth(rise), Abs(rise / run));
  const Term angle = IfLess(SignBit(run), 0.0, std::numbers::pi - Atan(ratio), Atan(ratio));
  const Term square = rise * rise + run * run;
  const Term y = site.builder.WithGradient(SignBit(rise) * angle, rise,
                                           [=](Term dy) { return dy * run / square; });
  return WithExtraGradient(y, run, [=](Term dy) { return -dy * rise / square; });
}

}  // namespace sotd::ops
