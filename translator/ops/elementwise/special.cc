// Modified Bessel functions, and the inverse of the error function. Their series have as many terms
// as float32 needs.

#include <cfloat>
#include <cmath>
#include <numbers>

#include "translator/ops/family.h"

namespace sotd::ops {
namespace {

// I(x) / e^|x|, of order 0 or 1. A power series serves near zero, and an asymptotic one elsewhere.
Term ScaledBessel(int order, Term x) {
  constexpr double kFar = 10;
  constexpr int kNearTerms = 17;
  constexpr int kFarTerms = 8;
  const Term size = Abs(StopGradient(x));
  const Term quarter_square = size * size * 0.25;
  const Term inverse = 1.0 / size;
  Term near = x.builder->Constant(1);
  for (int k = kNearTerms; k > 0; --k)
    near = near * (quarter_square * (1.0 / (k * (k + order)))) + 1.0;
  Term far = x.builder->Constant(1);
  for (int k = kFarTerms; k > 0; --k)
    far = far * (inverse * (((2 * k - 1) * (2 * k - 1) - 4 * order) / (8.0 * k))) + 1.0;
  near = near * Exp(-size);
  far = far / Sqrt(size) * (1 / std::sqrt(2 * std::numbers::pi));
  if (order == 0) return IfLess(size, kFar, near, far);
  return IfLess(size, kFar, near * StopGradient(x) * 0.5, IfLess(x, 0.0, -far, far));
}

// Like Paddle's, it overflows where the exponential does.
Term Bessel(int order, Term x) { return ScaledBessel(order, x) * Exp(Abs(StopGradient(x))); }

// The slope of I1 has the term I1(x) / x, which Paddle replaces by its limit near zero.
Term WithSlopeOfFirstOrder(Term y, Term x, Term slope) {
  return WithSlope(y, x, IfLessEqual(Abs(x), FLT_EPSILON, 0.5, slope));
}

}  // namespace

Lowered LowerBessel0(Site& site) {
  ASSIGN_OR_RETURN(const Term x, SingleOperand(site));
  return WithSlope(Bessel(0, x), x, Bessel(1, x));
}

Lowered LowerScaledBessel0(Site& site) {
  ASSIGN_OR_RETURN(const Term x, SingleOperand(site));
  const Term y = ScaledBessel(0, x);
  return WithSlope(y, x, ScaledBessel(1, x) - SignBit(x) * y);
}

Lowered LowerBessel1(Site& site) {
  ASSIGN_OR_RETURN(const Term x, SingleOperand(site));
  const Term y = Bessel(1, x);
  return WithSlopeOfFirstOrder(y, x, Bessel(0, x) - y / x);
}

Lowered LowerScaledBessel1(Site& site) {
  ASSIGN_OR_RETURN(const Term x, SingleOperand(site));
  const Term y = ScaledBessel(1, x);
  return WithSlopeOfFirstOrder(y, x, ScaledBessel(0, x) - y * (SignBit(x) + 1.0 / x));
}

// erfinv(u) / u is smooth in w = -log(1 - u^2). The polynomials interpolate at Chebyshev nodes.
Lowered LowerInverseErf(Site& site) {
  ASSIGN_OR_RETURN(const Term x, SingleOperand(site));
  // Paddle goes by way of a probability, and so rounds the argument.
  const Term u = (StopGradient(x) * 0.5 + 0.5) * 2.0 - 1.0;
  const Term w = -Log((1.0 - u) * (1.0 + u));
  const Term middle = Polynomial(
      w - 2.0, {6.58160874e-08, 2.15595568e-07, -4.86393152e-06, 7.87219342e-06, 0.000215925717,
                -0.00169246503, -0.00196813988, 0.249768163, 1.37721521});
  const Term tail =
      Polynomial(Sqrt(w) - 3.0, {-8.32243644e-06, 0.000125242209, -0.000300875278, -6.36759816e-05,
                                 0.00147893087, -0.00359740402, 0.00569020184, -0.00763669873,
                                 0.00944467262, 1.00167491, 2.83297682});
  const Term y = u * IfLessEqual(1.0, Abs(u), HUGE_VAL, IfLess(w, 4.0, middle, tail));
  return WithSlope(y, x, Exp(y * y) * (0.5 / std::numbers::inv_sqrtpi));
}

}  // namespace sotd::ops
