// Calls that replace the elements of a tensor.

#include <algorithm>
#include <cmath>

#include "translator/ops/family.h"

namespace sotd::ops {
namespace {

// Describes a copy from `source` to `x` that autograd does not record.
absl::Status DescribeCopy(Context& call) {
  const Tensor x = call.tensor("x");
  const Tensor source = call.tensor("source");
  if (x.dtype != source.dtype || !call.Equal(x.shape, source.shape) || !call.IsContiguous(x)) {
    return NotSupported("a copy between different layouts");
  }
  call.Describe({"x", "source"});
  call.op().writes = {x.id};
  return absl::OkStatus();
}

absl::Status RefuseTrackedSource(Context& call) {
  if (!call.op().grad_enabled || call.tensor("source").stop_gradient) return absl::OkStatus();
  return NotSupported("a copy with a gradient");
}

}  // namespace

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
  call.Describe({"x", call.has("value") ? "value" : "values"});
  call.op().writes = {x.id};
  return call.Same(x);
}

Lowered LowerReplace(Site& site) {
  const TensorMeta& x = site.op.results[0].meta;
  if (site.operands.size() == 2) {
    site.writes[0] = Broadcast(site.As(1, x.dtype), x.shape);
  } else {
    ASSIGN_OR_RETURN(site.writes[0], ListedFrom(site, 1));
  }
  return Terms();
}

Outcome RedrawRule(Context& call) {
  call.op().is_random = call.op().can_raise = true;
  return call.Write(call.tensor("x"));
}

Outcome CopyFromRule(Context& call) {
  RETURN_IF_ERROR(DescribeCopy(call));
  RETURN_IF_ERROR(RefuseTrackedSource(call));
  return call.Twin(call.tensor("x"));
}

Outcome SetTensorRule(Context& call) {
  RETURN_IF_ERROR(DescribeCopy(call));
  call.Same(call.tensor("x"));
  return Argument();
}

// It checks for no leaf.
Outcome AssignOutRule(Context& call) {
  RETURN_IF_ERROR(SameDType(call, call.tensor("x"), call.tensor("source")));
  RETURN_IF_ERROR(DescribeCopy(call));
  if (!call.IsContiguous(call.tensor("source"))) return NotSupported("a strided source");
  RETURN_IF_ERROR(RefuseTrackedSource(call));
  call.op().bumps_version = true;
  return call.Same(call.tensor("x"));
}

}  // namespace sotd::ops
