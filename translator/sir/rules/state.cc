// Calls that are made for their effect on a tensor or on a mode.

#include <cmath>

#include "translator/sir/rules/shapes.h"

namespace sotd::sir {
namespace {

Outcome SetGradEnabled(Context& call) {
  call.Describe({}, {{"value", call.flag("value")}});
  return Argument();
}

Constant ConstantOf(const Argument& argument) {
  if (!argument.is_sequence()) return argument.constant;
  std::vector<Constant> items;
  for (const Argument& item : argument.items) items.push_back(ConstantOf(item));
  return Constant::TupleOf(std::move(items));
}

Outcome SetAmpState(Context& call) {
  ASSIGN_OR_RETURN(Amp amp, Amp::FromConstant(ConstantOf(call.argument("state"))));
  call.SetAmp(std::move(amp));
  return Argument();
}

Outcome SetAttribute(Context& call) {
  if (call.text("name") != "stop_gradient") return NotSupported("this attribute of a tensor");
  Tensor x = call.tensor("x");
  x.stop_gradient = call.flag("value");
  call.Describe({"x"}, {{"value", x.stop_gradient}});
  call.Same(std::move(x));
  return Argument();
}

Outcome Fill(Context& call) {
  call.Describe({"x", "value"});
  call.op().form.in_place = true;
  // The kernel rejects a NaN.
  const double value = call.real("value");
  call.op().can_raise = !call.argument("value").is_constant() || std::isnan(value);
  return call.Write(call.tensor("x"));
}

// It records no gradient, and checks for no leaf.
Outcome AssignOut(Context& call) {
  const Tensor source = call.tensor("source");
  Tensor x = call.tensor("x");
  RETURN_IF_ERROR(SameDType(x, source));
  if (!call.Equal(x.shape, source.shape) || !call.IsContiguous(x) || !call.IsContiguous(source)) {
    return NotSupported("a copy between different layouts");
  }
  if (call.op().grad_enabled && !source.stop_gradient)
    return NotSupported("a copy with a gradient");
  call.op().writes = {x.id};
  return call.Same(std::move(x));
}

}  // namespace

std::vector<Rule> StateRules() {
  return {
      {"core._set_has_grad", "bool value", SetGradEnabled, kEvery, 0, "set_grad_enabled"},
      {kSetAmp, "any state", SetAmpState, kEvery},
      {"setattr", "Data x, str name, bool value", SetAttribute, kEvery, kEmptyToo,
       "set_stop_gradient"},
      {"fill_", "Tensor x, number value", Fill, kPlain, 0, "fill"},
      {"assign_out_", "Data source, Data x", AssignOut, kPlain},
  };
}

}  // namespace sotd::sir
