// Calls that replace the elements of a tensor.

#include <algorithm>
#include <cmath>

#include "translator/ops/family.h"

namespace sotd::ops {

Outcome FillRule(Context& call) {
  call.Describe({"x", "value"});
  call.op().form.in_place = true;
  // The kernel rejects a NaN.
  const double value = call.real("value");
  call.op().can_raise = !call.argument("value").is_constant() || std::isnan(value);
  return call.Write(call.tensor("x"));
}

Lowered LowerFill(Site& site) {
  if (site.op.can_raise) return Refuse("Paddle must check its value");
  return Broadcast(site.AsResult(1), site.ResultShape());
}

// Ops that ignore what a tensor holds, and name its shape and dtype again.
Outcome OverwriteRule(Context& call) {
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

Outcome RedrawRule(Context& call) {
  call.op().is_random = call.op().can_raise = true;
  return call.Write(call.tensor("x"));
}

// It returns a twin, and records no gradient.
Outcome CopyFromRule(Context& call) {
  const Tensor x = call.tensor("x");
  const Tensor source = call.tensor("source");
  if (x.dtype != source.dtype || !call.Equal(x.shape, source.shape) || !call.IsContiguous(x)) {
    return NotSupported("a copy between different layouts");
  }
  if (call.op().grad_enabled && !source.stop_gradient)
    return NotSupported("a copy with a gradient");
  Argument twin = call.Twin(x);

  call.op().writes = {x.id};
  return twin;
}

// It records no gradient, and checks for no leaf.
Outcome AssignOutRule(Context& call) {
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

}  // namespace sotd::ops
