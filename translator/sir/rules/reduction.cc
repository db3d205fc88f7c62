// Ops that combine the elements along some axes.

#include <algorithm>
#include <numeric>

#include "translator/sir/rules/shapes.h"

namespace sotd::sir {
namespace {

absl::StatusOr<Ints> ReducedAxes(const Context& call, int rank) {
  Ints axes = call.integers("axis");
  for (int64_t& axis : axes) {
    ASSIGN_OR_RETURN(axis, Axis(axis, std::max(rank, 1)));
  }
  std::ranges::sort(axes);
  if (std::ranges::adjacent_find(axes) != axes.end()) return WouldRaise("an axis is repeated");
  if (axes.empty() || rank == 0 || call.flag("reduce_all")) {
    axes.resize(rank);
    std::iota(axes.begin(), axes.end(), 0);
  }
  return axes;
}

Outcome ReduceTo(Context& call, DType dtype) {
  const Tensor x = call.tensor("x");
  ASSIGN_OR_RETURN(Ints axes, ReducedAxes(call, x.rank()));
  const bool keepdim = call.flag("keepdim") || call.flag("dtype");
  Shape shape;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const bool is_reduced = std::ranges::binary_search(axes, axis);
    if (!is_reduced || keepdim) shape.push_back(is_reduced ? 1 : x.shape[axis]);
  }
  call.Describe({"x"}, {{"axes", std::move(axes)}, {"keepdim", keepdim}});
  return call.New(dtype, std::move(shape));
}

Outcome Reduce(Context& call) { return ReduceTo(call, call.tensor("x").dtype); }

// A bool in the place of the dtype is `keepdim`, as in PyTorch's order of arguments.
Outcome Sum(Context& call) {
  const DType given = call.tensor("x").dtype;
  const bool is_keepdim = call.argument("dtype").constant.Is<bool>() &&
                          call.op().keywords.empty() && call.op().arguments.size() == 3;
  if (is_keepdim || !call.has("dtype")) {
    return ReduceTo(call, given <= DType::kInt64 ? DType::kInt64 : given);
  }
  const std::optional<DType> dtype = DTypeOf(call.argument("dtype"));
  if (!dtype || (Only(*dtype) & (kNumbers | Only(given))) == 0)
    return NotSupported("a sum of this dtype");
  return ReduceTo(call, *dtype);
}

Outcome Quantify(Context& call) { return ReduceTo(call, DType::kBool); }

Outcome LogSumExp(Context& call) {
  if (call.tensor("x").rank() > 4) return NotSupported("more than four axes");
  return Reduce(call);
}

// Along one axis, or all of them.
Outcome VectorNorm(Context& call) {
  if (call.tensor("x").rank() == 0) return NotSupported("a tensor without axes");
  ASSIGN_OR_RETURN(Argument result, Reduce(call));
  call.op().form.attributes.emplace_back("p", call.real("p"));
  call.op().form.attributes.emplace_back("epsilon", call.real("epsilon"));
  return result;
}

Outcome Locate(Context& call) {
  if (call.tensor("x").rank() == 0) return NotSupported("a tensor without axes");
  const DType dtype = call.has("dtype") ? call.dtype("dtype") : DType::kInt64;
  if ((Only(dtype) & kIndices) == 0) return WouldRaise("indices must be int32 or int64");
  return ReduceTo(call, dtype);
}

Outcome CumulativeSum(Context& call) {
  const Tensor x = call.tensor("x");
  const bool is_plain = !call.flag("exclusive") && !call.flag("reverse");
  if (call.flag("flatten")) {
    RETURN_IF_ERROR(Axis(call.integer("axis"), 1).status());
    if (is_plain) call.Describe({"x"}, {{"axis", int64_t{0}}});
    return call.New(x.dtype, {ElementCount(x.shape)});
  }
  if (x.rank() == 0) return NotSupported("a tensor without axes");
  ASSIGN_OR_RETURN(const int64_t axis, Axis(call.integer("axis"), x.rank()));
  if (is_plain) call.Describe({"x"}, {{"axis", axis}});
  return call.New(x.dtype, x.shape);
}

}  // namespace

std::vector<Rule> ReductionRules() {
  constexpr std::string_view kAlong = "Tensor x|input, axes? axis|dim=None, bool keepdim=False";
  constexpr std::string_view kDataAlong = "Data x|input, axes? axis|dim=None, bool keepdim=False";
  constexpr std::string_view kLocate =
      "Data x|input, int? axis|dim=None, bool keepdim=False, dtype? dtype=None";
  return {
      {"sum", "Tensor x|input, axes? axis|dim=None, any dtype=None, bool keepdim=False", Sum,
       kPlain},
      {"mean", kAlong, Reduce, kFloats},
      {"mean_all", "Tensor x", Reduce, kFloats, 0, "mean"},
      {"max", kAlong, Reduce, kNumbers},
      {"min", kAlong, Reduce, kNumbers},
      {"amax", kAlong, Reduce, kNumbers},
      {"amin", kAlong, Reduce, kNumbers},
      {"prod", "Tensor x, axes axis, bool keepdim, bool reduce_all", Reduce, kNumbers},
      {"logsumexp", kAlong, LogSumExp, kFloats},
      {"p_norm", "Tensor x, float p, int axis, float epsilon, bool keepdim, bool reduce_all",
       VectorNorm, kFloats},
      {"all", kDataAlong, Quantify, kPlain},
      {"any", kDataAlong, Quantify, kPlain},
      {"argmax", kLocate, Locate, kNumbers},
      {"argmin", kLocate, Locate, kNumbers},
      {"cumsum", "Tensor x, int axis, bool flatten, bool exclusive, bool reverse", CumulativeSum,
       kNumbers},
  };
}

}  // namespace sotd::sir
