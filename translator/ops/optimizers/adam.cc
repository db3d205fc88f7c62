// Adam and its relatives. `mean` and `squares` are the two moments of the gradient, and `power1`
// and `power2` are the betas to the power of the step's number.

#include "translator/compiler/ir/simplify.h"
#include "translator/ops/family.h"
#include "translator/ops/optimizers/clipping.h"
#include "translator/ops/optimizers/sparse.h"
#include "translator/ops/optimizers/update.h"

namespace sotd::ops {
namespace {

// Paddle's three kernels differ at NaN and infinity, and the sparse one in more.
enum class AdamKernel : uint8_t { kSingle, kMerged, kSparse };

// `counts` tells how often a sparse gradient has each row. It is absent if it has them all.
void AdamStep(Update<14>& update, AdamKernel kernel, Term counts) {
  auto& [param, grad, mean, squares, peak, power1, power2, rate, beta1, beta2, epsilon, rate_ratio,
         decay, skip] = update;
  // On the CPU the ratio applies to the decay alone.
  if (IsGiven(decay)) param = param - rate * AsSingle(rate_ratio) * AsSingle(decay) * param;
  mean = Averaged(mean, beta1, grad);
  if (kernel == AdamKernel::kSingle) {
    squares = Averaged(squares, beta2, grad * grad);
    if (IsGiven(peak)) peak = IfLess(peak, squares, squares, peak);
  } else {
    squares = AveragedSquare(squares, beta2, grad);
    if (IsGiven(peak)) peak = IfLess(squares, peak, peak, squares);
  }
  const Term variance = IsGiven(peak) ? peak : squares;
  const Term deviation = kernel == AdamKernel::kMerged ? LowerSqrt(variance) : Sqrt(variance);
  // The sparse kernel advances the powers before it reads them.
  const bool is_ahead = kernel == AdamKernel::kSparse;
  const Term correction = Sqrt(1.0 - (is_ahead ? power2 * beta2 : power2));
  const Term step = rate * (correction / (1.0 - (is_ahead ? power1 * beta1 : power1)));
  Term margin = epsilon * correction;
  if (IsGiven(counts)) margin = IfEqual(counts, 0.0, epsilon, margin);
  param = param - step * (mean / (deviation + margin));
  power1 = power1 * beta1;
  power2 = power2 * beta2;
}

void AdamaxStep(Update<9>& update) {
  auto& [param, grad, mean, peak, power1, rate, beta1, beta2, epsilon] = update;
  mean = Averaged(mean, beta1, grad);
  const Term faded = beta2 * peak + epsilon;
  peak = IfLess(Abs(grad), faded, faded, Abs(grad));
  param = param - rate / (1.0 - power1) * (mean / peak);
}

// Paddle keeps the powers and the product for each element.
void NadamStep(Update<12>& update) {
  constexpr double kBase = 0.96;
  auto& [param, grad, mean, squares, decay_power, power2, product, rate, beta1, beta2, epsilon,
         decay] = update;
  decay_power = decay_power * kBase;
  power2 = power2 * beta2;
  const Term damping = 0.5 * Power(decay_power, decay);
  const Term momentum = beta1 * (1.0 - damping);
  const Term next_momentum = beta1 * (1.0 - damping * Power(decay.builder->Constant(kBase), decay));
  product = product * momentum;
  mean = Averaged(mean, beta1, grad);
  squares = AveragedSquare(squares, beta2, grad);
  const Term direction = next_momentum * mean / (1.0 - product * next_momentum) +
                         (1.0 - momentum) * grad / (1.0 - product);
  param = param - rate * direction / (LowerSqrt(squares / (1.0 - power2)) + epsilon);
}

Term NextRho(Term rho, Term power2, Term beta2) {
  const Term next = power2 * beta2;
  return (rho * (beta2 - next) + next) / (1.0 - next);
}

// Paddle keeps the powers and rho for each element, but the first decides on the rectification.
void RadamStep(Update<11>& update) {
  constexpr double kShortestAverage = 5;
  auto& [param, grad, mean, squares, power1, power2, rho, rate, beta1, beta2, epsilon] = update;
  const Term limit = 2.0 / (1.0 - beta2) - 1.0;
  const Term length = limit - 2.0 * NextRho(ElementOf(rho, 0), ElementOf(power2, 0), beta2);
  const Term rectifier =
      Sqrt((length - 4.0) * (length - 2.0) * limit / ((limit - 4.0) * (limit - 2.0) * length));
  rho = NextRho(rho, power2, beta2);
  power1 = power1 * beta1;
  power2 = power2 * beta2;
  mean = Averaged(mean, beta1, grad);
  squares = AveragedSquare(squares, beta2, grad);
  const Term step = rate * (mean / (1.0 - power1));
  const Term scale = LowerSqrt(1.0 - power2) / (LowerSqrt(squares) + epsilon);
  param = param - IfLess(kShortestAverage, length, step * rectifier * scale, step);
}

Term TrustRatio(Term param, Term direction) {
  const Term size = Sqrt(SquaredNorm(param));
  const Term length = Sqrt(SquaredNorm(direction));
  return IfLess(0.0, size, IfLess(0.0, length, size / length, 1.0), 1.0);
}

void LambStep(Update<12>& update, bool always_adapt) {
  auto& [param, grad, mean, squares, power1, power2, rate, beta1, beta2, epsilon, decay, skip] =
      update;
  const Term unbias1 = 1.0 / (1.0 - power1);
  const Term unbias2 = 1.0 / (1.0 - power2);
  const Term shrinkage = decay * param;
  if (always_adapt || !IsNumber(decay, 0)) {
    // From the old moments, so that the new ones need not be stored until the norm is known.
    const Term first = unbias1 * beta1 * mean + unbias1 * (1.0 - beta1) * grad;
    const Term second = unbias2 * beta2 * squares + unbias2 * (1.0 - beta2) * grad * grad;
    const Term ratio = TrustRatio(param, first / (Sqrt(second) + epsilon) + shrinkage);
    rate = rate * (always_adapt ? ratio : IfLess(0.0, decay, ratio, 1.0));
  }
  mean = Averaged(mean, beta1, grad);
  squares = AveragedSquare(squares, beta2, grad);
  param = param - rate * (mean * unbias1 / (Sqrt(squares * unbias2) + epsilon) + shrinkage);
  power1 = power1 * beta1;
  power2 = power2 * beta2;
}

}  // namespace

Outcome AdamRule(Context& call) {
  using enum Slot::Role;
  const bool is_sparse = !IsMerged(call) && call.tensor("grad").is_sparse();
  if (is_sparse && call.flag("global_powers")) return NotSupported("shared powers of the betas");
  const Slot::Role power = call.flag("global_powers") ? kScalar : kPower;
  return UpdateRule(call,
                    {{"param", kState},
                     {"grad", kGradient},
                     {"mean", kState},
                     {"squares", kState},
                     {"peak", kState, call.flag("amsgrad")},
                     {"power1", power},
                     {"power2", power},
                     {"rate", kScalar},
                     {"beta1", kNumber},
                     {"beta2", kNumber},
                     {"epsilon", kNumber},
                     {"rate_ratio", kNumber, call.flag("with_decay")},
                     {"decay", kNumber, call.flag("with_decay")},
                     {"skip", kSkip, call.has("skip")}},
                    {"param", "mean", "squares", "peak", "power1", "power2", "master"},
                    forms::Adam{.merged = IsMerged(call), .lazy = call.flag("lazy")});
}

Lowered LowerAdam(Site& site, const forms::Adam& form) {
  using enum AdamKernel;
  const Reach reach = form.lazy ? Reach::kGivenRows : Reach::kAllRows;
  if (!site.rows)
    return LowerUpdates(site, reach, AdamStep, form.merged ? kMerged : kSingle, Term{});
  const Term ones = site.builder.Constant(1, RowNumbers(site).shape());
  return LowerUpdates(site, reach, AdamStep, kSparse, form.lazy ? Term{} : Densified(site, ones));
}

Outcome AdamaxRule(Context& call) {
  using enum Slot::Role;
  return UpdateRule(call,
                    {{"param", kState},
                     {"grad", kGradient},
                     {"mean", kState},
                     {"peak", kState},
                     {"power1", kScalar},
                     {"rate", kScalar},
                     {"beta1", kNumber},
                     {"beta2", kNumber},
                     {"epsilon", kNumber}},
                    {"param", "mean", "peak", "master"});
}

Lowered LowerAdamax(Site& site) { return LowerUpdates(site, Reach::kAllRows, AdamaxStep); }

Outcome NadamRule(Context& call) {
  using enum Slot::Role;
  return UpdateRule(call,
                    {{"param", kState},
                     {"grad", kGradient},
                     {"mean", kState},
                     {"squares", kState},
                     {"decay_power", kState},
                     {"power2", kState},
                     {"product", kState},
                     {"rate", kScalar},
                     {"beta1", kNumber},
                     {"beta2", kNumber},
                     {"epsilon", kNumber},
                     {"decay", kNumber}},
                    {"param", "decay_power", "power2", "product", "mean", "squares", "master"});
}

Lowered LowerNadam(Site& site) { return LowerUpdates(site, Reach::kAllRows, NadamStep); }

Outcome RadamRule(Context& call) {
  using enum Slot::Role;
  return UpdateRule(call,
                    {{"param", kState},
                     {"grad", kGradient},
                     {"mean", kState},
                     {"squares", kState},
                     {"power1", kState},
                     {"power2", kState},
                     {"rho", kState},
                     {"rate", kScalar},
                     {"beta1", kNumber},
                     {"beta2", kNumber},
                     {"epsilon", kNumber}},
                    {"param", "power1", "power2", "rho", "mean", "squares", "master"});
}

Lowered LowerRadam(Site& site) { return LowerUpdates(site, Reach::kAllRows, RadamStep); }

Outcome LambRule(Context& call) {
  using enum Slot::Role;
  return UpdateRule(call,
                    {{"param", kState},
                     {"grad", kGradient},
                     {"mean", kState},
                     {"squares", kState},
                     {"power1", kPower},
                     {"power2", kPower},
                     {"rate", kScalar},
                     {"beta1", kNumber},
                     {"beta2", kNumber},
                     {"epsilon", kNumber},
                     {"decay", kNumber},
                     {"skip", kSkip, call.has("skip")}},
                    {"param", "mean", "squares", "power1", "power2", "master"},
                    forms::Lamb{.always_adapt = call.flag("always_adapt")});
}

Lowered LowerLamb(Site& site, const forms::Lamb& form) {
  return LowerUpdates(site, Reach::kAllRows, LambStep, form.always_adapt);
}

}  // namespace sotd::ops
