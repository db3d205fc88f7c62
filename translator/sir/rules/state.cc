// Calls that are made for their effect on a tensor or on a mode.

#include <algorithm>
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
  RETURN_IF_ERROR(SameDType(call, x, source));
  if (!call.Equal(x.shape, source.shape) || !call.IsContiguous(x) || !call.IsContiguous(source)) {
    return NotSupported("a copy between different layouts");
  }
  if (call.op().grad_enabled && !source.stop_gradient)
    return NotSupported("a copy with a gradient");
  call.op().writes = {x.id};
  return call.Same(std::move(x));
}

// It returns a twin, and records no gradient.
Outcome CopyFrom(Context& call) {
  const Tensor x = call.tensor("x");
  const Tensor source = call.tensor("source");
  if (x.dtype != source.dtype || !call.Equal(x.shape, source.shape) || !call.IsContiguous(x)) {
    return NotSupported("a copy between different layouts");
  }
  if (call.op().grad_enabled && !source.stop_gradient)
    return NotSupported("a copy with a gradient");
  Argument twin = call.Twin(x);
  call.op().form = {};
  call.op().writes = {x.id};
  return twin;
}

// Ops that ignore what a tensor holds, and name its shape and dtype again.
Outcome Overwrite(Context& call) {
  const Tensor x = call.tensor("x");
  if (x.dtype != call.dtype("dtype") || !call.Equal(x.shape, call.sizes("shape")) ||
      !call.IsContiguous(x)) {
    return NotSupported("a write that changes a tensor's layout");
  }
  const Argument& values = call.argument("values");
  const auto is_number = [&](const Argument& item) { return call.NumberType(item).has_value(); };
  if (call.has("values") && (!call.Equal(ElementCount(x.shape), std::ssize(values.items)) ||
                             !std::ranges::all_of(values.items, is_number))) {
    return NotSupported("such values");
  }
  call.op().writes = {x.id};
  return call.Same(x);
}

Outcome Redraw(Context& call) {
  call.op().is_random = call.op().can_raise = true;
  return call.Write(call.tensor("x"));
}

}  // namespace

std::vector<Rule> StateRules() {
  return {
      {"core._set_has_grad", "bool value", SetGradEnabled, kEvery, 0, "set_grad_enabled"},
      {kSetAmp, "any state", SetAmpState, kEvery},
      {"setattr", "Data x, str name, bool value", SetAttribute, kEvery, kEmptyToo,
       "set_stop_gradient"},
      {"fill_", "Tensor x, number value", Fill, kPlain, 0, "fill"},
      {"full_", "Data x, sizes shape, number value, dtype dtype, place place", Overwrite, kPlain},
      {"assign_value_", "Data x, sizes shape, dtype dtype, any values, place place", Overwrite,
       kPlain},
      {"uniform_inplace_",
       "Tensor x, float min, float max, int seed, int count, int step, float value", Redraw,
       kFloats},
      {"gaussian_inplace_", "Tensor x, float mean, float std, int seed", Redraw, kFloats},
      {"Tensor.copy_", "Data x, Data source, bool blocking=True", CopyFrom, kEvery},
      {"assign_out_", "Data source, Data x", AssignOut, kPlain},
  };
}

}  // namespace sotd::sir
