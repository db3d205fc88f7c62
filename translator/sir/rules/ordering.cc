// Ops that reorder or repeat the elements along an axis.

#include <set>

#include "translator/sir/rules/shapes.h"

namespace sotd::sir {
namespace {

absl::StatusOr<Ints> AxesOf(const Context& call, const Tensor& x) {
  Ints axes = call.integers("axis");
  for (int64_t& axis : axes) {
    ASSIGN_OR_RETURN(axis, Axis(axis, std::max(x.rank(), 1)));
  }
  if (x.rank() == 0) return NotSupported("a tensor without axes");
  return axes;
}

Outcome Flip(Context& call) {
  Tensor x = call.tensor("x");
  ASSIGN_OR_RETURN(Ints axes, AxesOf(call, x));
  // An axis that is spelled in both ways is flipped once.
  const Ints given = call.integers("axis");
  if (std::set(given.begin(), given.end()).size() != given.size()) {
    return WouldRaise("an axis is repeated");
  }
  call.Describe({"x"}, {{"axes", std::move(axes)}});
  return call.New(x.dtype, std::move(x.shape));
}

// Without axes, it rolls the flattened tensor.
Outcome Roll(Context& call) {
  Tensor x = call.tensor("x");
  ASSIGN_OR_RETURN(Ints axes, AxesOf(call, x));
  Shape shifts = call.sizes("shifts");
  if (shifts.size() != std::max<size_t>(axes.size(), 1)) return NotSupported("such shifts");
  call.Describe({"x"}, {{"axes", std::move(axes)}, {"shifts", std::move(shifts)}});
  return call.New(x.dtype, std::move(x.shape));
}

Outcome RepeatEach(Context& call) {
  Tensor x = call.tensor("x");
  ASSIGN_OR_RETURN(const Ints axes, AxesOf(call, x));
  if (!call.Less(0, call.size("repeats")) || call.integer("total") != -1) {
    return NotSupported("such repeats");
  }
  x.shape[axes[0]] = x.shape[axes[0]] * call.size("repeats");
  call.Describe({"x"}, {{"axis", axes[0]}});
  return call.New(x.dtype, std::move(x.shape));
}

// Returns the elements and their positions.
Outcome Sort(Context& call) {
  Tensor x = call.tensor("x");
  ASSIGN_OR_RETURN(const Ints axes, AxesOf(call, x));
  if (call.has("k")) {
    if (!call.Less(0, call.size("k")) || call.IsEmpty(x.shape)) return NotSupported("no elements");
    if (call.Less(x.shape[axes[0]], call.size("k"))) return WouldRaise("k is too large");
    x.shape[axes[0]] = call.size("k");
  }
  const char* manner = call.has("k") ? "sorted" : "stable";
  call.Describe(
      {"x"},
      {{"axis", axes[0]}, {"descending", call.flag("descending")}, {manner, call.flag(manner)}});
  return Argument::Tuple({call.New(x.dtype, x.shape), call.New(DType::kInt64, x.shape)});
}

}  // namespace

std::vector<Rule> OrderingRules() {
  return {
      {"flip", "Tensor x, axes axis", Flip, kPlain},
      {"roll", "Tensor x|input, some shifts, axes? axis|dims=None", Roll, kPlain},
      {"repeat_interleave", "Tensor x, size repeats, int axis, int total", RepeatEach, kNumbers},
      {"argsort", "Tensor x, int axis, bool descending, bool stable", Sort, kNumbers, 0, "sort"},
      {"topk", "Tensor x, size k, int axis, bool descending, bool sorted", Sort, kNumbers},
  };
}

}  // namespace sotd::sir
