// Optimizers that divide the gradient by a root of its squares.

#include "translator/ops/family.h"
#include "translator/ops/optimizers/update.h"

namespace sotd::ops {
namespace {

using Root = Term (*)(Term);

// The dense kernels take roots as Paddle's `sqrt` does, and the sparse ones exactly.
Root RootFor(const Site& site) { return site.rows ? compiler::Sqrt : LowerSqrt; }

void AdagradStep(Update<5>& update, Root root) {
  auto& [param, grad, squares, rate, epsilon] = update;
  squares = squares + grad * grad;
  param = param - rate * grad / (root(squares) + epsilon);
}

void AdadeltaStep(Update<7>& update) {
  auto& [param, grad, squares, step_squares, rate, rho, epsilon] = update;
  squares = Averaged(squares, rho, grad * grad);
  const Term step = LowerSqrt(step_squares + epsilon) / LowerSqrt(squares + epsilon) * grad;
  step_squares = Averaged(step_squares, rho, step * step);
  param = param - rate * step;
}

void RmspropStep(Update<9>& update, Root root) {
  auto& [param, grad, squares, velocity, mean, rate, rho, momentum, epsilon] = update;
  squares = AveragedSquare(squares, rho, grad);
  if (IsGiven(mean)) mean = Averaged(mean, rho, grad);
  const Term variance = IsGiven(mean) ? squares - mean * mean : squares;
  velocity = momentum * velocity + rate * grad / root(variance + epsilon);
  param = param - velocity;
}

}  // namespace

Outcome AdagradRule(Context& call) {
  using enum Slot::Role;
  return UpdateRule(call,
                    {{"param", kState},
                     {"grad", kGradient},
                     {"squares", kState},
                     {"rate", kScalar},
                     {"epsilon", kNumber}},
                    {"param", "squares", "master"});
}

Lowered LowerAdagrad(Site& site) {
  return LowerUpdates(site, Reach::kGivenRows, AdagradStep, RootFor(site));
}

Outcome AdadeltaRule(Context& call) {
  using enum Slot::Role;
  return UpdateRule(call,
                    {{"param", kState},
                     {"grad", kGradient},
                     {"squares", kState},
                     {"step_squares", kState},
                     {"rate", kScalar},
                     {"rho", kNumber},
                     {"epsilon", kNumber}},
                    {"param", "squares", "step_squares", "master"});
}

Lowered LowerAdadelta(Site& site) { return LowerUpdates(site, Reach::kAllRows, AdadeltaStep); }

Outcome RmspropRule(Context& call) {
  using enum Slot::Role;
  return UpdateRule(call,
                    {{"param", kState},
                     {"grad", kGradient},
                     {"squares", kState},
                     {"velocity", kState},
                     {"mean", kState, call.flag("centered")},
                     {"rate", kScalar},
                     {"rho", kNumber},
                     {"momentum", kNumber},
                     {"epsilon", kNumber}},
                    {"param", "velocity", "squares", "mean", "master"});
}

Lowered LowerRmsprop(Site& site) {
  return LowerUpdates(site, Reach::kAllRows, RmspropStep, RootFor(site));
}

}  // namespace sotd::ops
