// Calls that set the grad mode, mixed precision, or whether a tensor needs a gradient.

#include "translator/ops/family.h"
#include "translator/ops/traits.h"

namespace sotd::ops {
namespace {

Constant ConstantOf(const Argument& argument) {
  if (!argument.is_sequence()) return argument.constant;
  std::vector<Constant> items;
  for (const Argument& item : argument.items) items.push_back(ConstantOf(item));
  return Constant::TupleOf(std::move(items));
}

}  // namespace

Outcome SetGradEnabledRule(Context& call) {
  call.Describe({}, forms::Switch{.value = call.flag("value")});
  call.SetGradEnabled(call.flag("value"));
  return Argument();
}

// Every op knows its grad mode, so a region has nothing to compute for this one.
Lowered LowerSetGradEnabled(Site& /*site*/, const forms::Switch& /*form*/) { return Terms(); }

Outcome SetAmpRule(Context& call) {
  ASSIGN_OR_RETURN(sir::Amp amp, sir::Amp::FromConstant(ConstantOf(call.argument("state"))));
  call.SetAmp(std::move(amp));
  return Argument();
}

Outcome SetAttributeRule(Context& call) {
  if (call.text("name") != "stop_gradient") return NotSupported("this attribute of a tensor");
  Tensor x = call.tensor("x");
  x.stop_gradient = call.flag("value");
  call.Describe({"x"}, forms::Switch{.value = x.stop_gradient});
  call.Same(std::move(x));
  return Argument();
}

// Paddle's Python often sets the flag to what it is.
Lowered LowerSetStopGradient(Site& site, const forms::Switch& /*form*/) {
  if (ChangesStopGradient(site.op)) return Refuse("it changes stop_gradient");
  return site[0];
}

}  // namespace sotd::ops
