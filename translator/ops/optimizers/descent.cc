// Gradient descent, and the variants that keep no squares of gradients.

#include <algorithm>

#include "translator/ops/family.h"
#include "translator/ops/optimizers/update.h"

namespace sotd::ops {
namespace {

void SgdStep(Update<3>& update) {
  auto& [param, grad, rate] = update;
  param = param - rate * grad;
}

void MomentumStep(Update<7>& update, bool nesterov) {
  auto& [param, grad, velocity, rate, momentum, decay, rescale] = update;
  Term force = IsGiven(rescale) ? grad * rescale : grad;
  if (IsGiven(decay)) force = param * decay + force;
  velocity = velocity * momentum + force;
  param = param - rate * (nesterov ? force + velocity * momentum : velocity);
}

void AsgdStep(Update<6>& update) {
  auto& [param, grad, total, previous, rate, count] = update;
  total = total - previous + grad;
  previous = grad;
  param = param - rate / count * total;
}

void RpropStep(Update<6>& update) {
  auto& [param, grad, previous, rate, range, factors] = update;
  const Term agreement = grad * previous;
  const Term factor = IfLess(agreement, 0.0, ElementOf(factors, 0),
                             IfLess(0.0, agreement, ElementOf(factors, 1), 1.0));
  const Term wanted = rate * factor;
  const Term least = ElementOf(range, 0);
  const Term most = ElementOf(range, 1);
  rate = IfLess(most, wanted, most, IfLess(wanted, least, least, wanted));
  previous = IfLess(agreement, 0.0, 0.0, grad);
  param = param - Sign(previous) * rate;
}

// A merged op names no regularizer, or one for each parameter.
bool HasRegularizersFor(const Context& call, size_t parameters) {
  const Argument& methods = call.argument("method");
  const Argument& decays = call.argument("decay");
  const auto is_text = [](const Argument& item) { return item.constant.Is<Constant::Str>(); };
  return methods.is_sequence() && decays.is_sequence() &&
         (methods.items.empty() || methods.items.size() == parameters) &&
         decays.items.size() == methods.items.size() && std::ranges::all_of(methods.items, is_text);
}

}  // namespace

Outcome SgdRule(Context& call) {
  using enum Slot::Role;
  return UpdateRule(call, {{"param", kState}, {"grad", kGradient}, {"rate", kAnyScalar}},
                    {"param", "master"});
}

Lowered LowerSgd(Site& site) { return LowerUpdates(site, Reach::kGivenRows, SgdStep); }

Outcome MomentumRule(Context& call) {
  using enum Slot::Role;
  const size_t parameters = IsMerged(call) ? call.argument("param").items.size() : 1;
  if (IsMerged(call) && !HasRegularizersFor(call, parameters)) {
    return NotSupported("such regularizers");
  }
  // On the CPU, only two kernels rescale the gradient: the sparse one, and the merged one for a
  // single learning rate and no options.
  const bool is_plain = call.argument("rate").items.size() == 1 && !call.flag("nesterov") &&
                        call.argument("method").items.empty();
  const bool rescales = IsMerged(call) ? is_plain : call.tensor("grad").is_sparse();
  std::vector<std::vector<Slot>> slots;
  for (size_t i = 0; i < parameters; ++i) {
    const Argument given = ItemFor(call.argument("method"), i);
    const auto* method = given.constant.As<Constant::Str>();
    slots.push_back({{"param", kState},
                     {"grad", kGradient},
                     {"velocity", kState},
                     {"rate", kScalar},
                     {"momentum", kNumber},
                     {"decay", kNumber, method != nullptr && method->utf8 == "l2_decay"},
                     {"rescale", kNumber, rescales}});
  }
  return UpdatesRule(call, slots, {"param", "velocity", "master"},
                     forms::Momentum{.nesterov = call.flag("nesterov")});
}

Lowered LowerMomentum(Site& site, const forms::Momentum& form) {
  return LowerUpdates(site, Reach::kAllRows, MomentumStep, form.nesterov);
}

Outcome AsgdRule(Context& call) {
  using enum Slot::Role;
  return UpdateRule(call,
                    {{"param", kState},
                     {"grad", kGradient},
                     {"total", kState},
                     {"previous", kState},
                     {"rate", kAnyScalar},
                     {"count", kAnyScalar}},
                    {"param", "total", "previous", "master"});
}

Lowered LowerAsgd(Site& site) { return LowerUpdates(site, Reach::kAllRows, AsgdStep); }

Outcome RpropRule(Context& call) {
  using enum Slot::Role;
  return UpdateRule(call,
                    {{"param", kState},
                     {"grad", kGradient},
                     {"previous", kState},
                     {"rate", kState},
                     {"range", kPair},
                     {"factors", kPair}},
                    {"param", "previous", "rate", "master"});
}

Lowered LowerRprop(Site& site) { return LowerUpdates(site, Reach::kAllRows, RpropStep); }

}  // namespace sotd::ops
