// The logarithm of the gamma function, and its derivative. Floats are worked out in doubles, since
// the terms cancel near the roots.

#include <cmath>
#include <numbers>
#include <utility>

#include "translator/ops/family.h"

namespace sotd::ops {
namespace {

using std::numbers::pi;

// Stirling's series serves from here on. A smaller number is moved up by as much.
constexpr double kShift = 7;

// An argument, reflected to be at least a half and then moved up.
struct Reduced {
  explicit Reduced(Term single)
      : x(Converted(StopGradient(single), DType::kFloat64)),
        start(IfLess(x, 0.5, 1.0 - x, x)),
        z(IfLess(start, kShift, start + kShift, start)),
        inverse(1.0 / z),
        angle((x - Round(x)) * pi) {}

  // The product of the numbers that were passed on the way up, and its derivative.
  std::pair<Term, Term> Passed() const {
    Term product = start;
    Term slope = x.builder->Constant(1);
    for (int step = 1; step < kShift; ++step) {
      const Term factor = start + static_cast<double>(step);
      slope = slope * factor + product;
      product = product * factor;
    }
    return {IfLess(start, kShift, product, 1.0), IfLess(start, kShift, slope, 0.0)};
  }

  Term Series(std::initializer_list<double> coefficients) const {
    return Polynomial(inverse * inverse, coefficients);
  }

  Term x, start, z, inverse, angle;
};

Term LogGamma(const Reduced& r) {
  const Term product = r.Passed().first;
  const Term shifted = (r.z - 0.5) * Log(r.z) - r.z + std::log(2 * pi) / 2 +
                       r.Series({-1. / 1680, 1. / 1260, -1. / 360, 1. / 12}) * r.inverse;
  const Term y =
      IfLess(r.x, 0.5, -shifted, shifted) +
      Log(IfLess(r.x, 0.5, product * pi, 1.0) / IfLess(r.x, 0.5, Abs(Sin(r.angle)), product));
  return IfEqual(Abs(r.x), HUGE_VAL, HUGE_VAL, IfEqual(Abs(r.x - 1.5), 0.5, 0.0, y));
}

Term Digamma(const Reduced& r) {
  const auto [product, slope] = r.Passed();
  const Term y = Log(r.z) - 0.5 * r.inverse - slope / product -
                 r.Series({-1. / 240, 1. / 252, -1. / 120, 1. / 12}) * r.inverse * r.inverse;
  const Term reflected = IfEqual(r.angle, 0.0, NAN, y - pi * Cos(r.angle) / Sin(r.angle));
  return IfEqual(r.x, 0.0, -1.0 / r.x, IfLess(r.x, 0.5, reflected, y));
}

using Function = Term(const Reduced&);

Term InDoubles(Function* function, Term x) {
  const compiler::Precision doubles(*x.builder, DType::kFloat64);
  return Converted(function(Reduced(x)), x.dtype());
}

}  // namespace

Lowered LowerLogGamma(Site& site) {
  ASSIGN_OR_RETURN(const Term x, SingleOperand(site));
  return WithSlope(InDoubles(LogGamma, x), x, InDoubles(Digamma, x));
}

Lowered LowerDigamma(Site& site) {
  ASSIGN_OR_RETURN(const Term x, SingleOperand(site));
  if (site.gives_gradient())
    return Refuse("Paddle's gradient is no derivative for negative numbers");
  return InDoubles(Digamma, x);
}

}  // namespace sotd::ops
