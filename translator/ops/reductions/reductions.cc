// Ops that combine the elements along some axes.

#include <algorithm>
#include <numeric>
#include <ranges>

#include "translator/ops/family.h"

namespace sotd::ops {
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

Shape ReducedShape(const Shape& whole, const Ints& axes, bool keepdim) {
  Shape shape;
  for (int axis = 0; axis < std::ssize(whole); ++axis) {
    const bool is_reduced = std::ranges::binary_search(axes, axis);
    if (!is_reduced || keepdim) shape.push_back(is_reduced ? 1 : whole[axis]);
  }
  return shape;
}

Outcome ReduceTo(Context& call, DType dtype) {
  const Tensor x = call.tensor("x");
  ASSIGN_OR_RETURN(Ints axes, ReducedAxes(call, x.rank()));
  const bool keepdim = call.flag("keepdim") || call.flag("dtype");
  Shape shape = ReducedShape(x.shape, axes, keepdim);
  call.Describe({"x"}, forms::Reduction{.axes = std::move(axes), .keepdim = keepdim});
  return call.New(dtype, std::move(shape));
}

// Primitives keep the axes that they reduce.
Term Reduced(const Site& site, Term y) { return Reshape(y, site.ResultShape()); }

// Reverses the order of numbers. The least integer has no negative.
Term Mirrored(Term x) { return IsInteger(x.dtype()) ? -1.0 - x : -x; }

// Like Paddle's, the gradient looks for the result among the elements, and is shared among those
// that equal it. That of a lone element is not divided.
template <bool kIsMaximum>
Term ExtremumAlong(Term x, const Dims& axes) {
  const Term y = Distinct(kIsMaximum ? Max(x, axes) : Mirrored(Max(Mirrored(x), axes)));
  if (IsInteger(x.dtype())) return y;
  const Size count = CountOf(Permuted(x.shape(), axes));
  return x.builder->WithGradient(y, x, [=](Term dy) {
    const Term is_equal = IfEqual(x, y, 1.0, 0.0);
    const Term ties = Sum(is_equal, axes);
    return dy / IfEqual(x.builder->Integer(count), 1.0, 1.0, ties) * is_equal;
  });
}

Term LogSumExp(Term x, const Dims& axes) {
  const Term most = Max(x, axes);
  const Term y = Log(Sum(Exp(x - most), axes)) + most;
  return x.builder->WithGradient(y, x, [=](Term dy) { return dy * Exp(x - y); });
}

template <bool kIsMaximum>
Term PositionOfExtremum(const Site& site, Dims axes) {
  Term x = site[0];
  if (axes.size() != 1) {
    x = Reshape(x, {CountOf(x.shape())});
    axes = {0};
  }
  return Reshape(PositionOfMax(kIsMaximum ? x : Mirrored(x), axes[0]), site.ResultShape());
}

// In sequence: in another order, factors that cancel could overflow apart.
Term ProductAlong(Term x, int64_t axis) {
  return Slice(CumulativeProduct(x, axis), axis, x.shape()[axis] - 1, 1);
}

constexpr float kEpsilonOfNorms = 1e-12F;  // For the ops that take none.

Outcome NormAlongAxes(Context& call, double p, double epsilon) {
  const Tensor x = call.tensor("x");
  if (x.rank() == 0) return NotSupported("a tensor without axes");
  ASSIGN_OR_RETURN(const Ints axes, ReducedAxes(call, x.rank()));
  const bool keepdim = call.flag("keepdim");
  call.Describe({"x"},
                forms::VectorNorm{.axes = axes, .keepdim = keepdim, .p = p, .epsilon = epsilon});
  return call.New(x.dtype, ReducedShape(x.shape, axes, keepdim));
}

Lowered Norm(const Site& site, Term x, const forms::VectorNorm& form) {
  if (form.p == 1)
    return Reduced(site, WithSlope(Sum(Abs(x), form.axes), x, Sign(x) / (1 + form.epsilon)));
  if (form.p != 2) return Refuse("its order is neither 1 nor 2");
  const Term y = Sqrt(Sum(x * x, form.axes));
  return Reduced(site, WithSlope(y, x, x / (y + form.epsilon)));
}

}  // namespace

// A bool in the place of the dtype is `keepdim`, as in PyTorch's order of arguments.
Outcome SumRule(Context& call) {
  const DType given = call.tensor("x").dtype;
  const bool is_keepdim = call.argument("dtype").constant.Is<bool>() &&
                          call.op().keywords.empty() && call.op().arguments.size() == 3;
  if (is_keepdim || !call.has("dtype")) {
    return ReduceTo(call, IsDiscrete(given) ? DType::kInt64 : given);
  }
  const std::optional<DType> dtype = DTypeOf(call.argument("dtype"));
  if (!dtype || (Only(*dtype) & (kNumbers | Only(given))) == 0)
    return NotSupported("a sum of this dtype");
  return ReduceTo(call, *dtype);
}

Lowered LowerSum(Site& site, const forms::Reduction& form) {
  if (site.result_dtype() == DType::kBool) return Refuse("its result is of bools");
  return Reduced(site, Sum(site.AsResult(0), form.axes));
}

Outcome ReduceRule(Context& call) { return ReduceTo(call, call.tensor("x").dtype); }

Outcome QuantifyRule(Context& call) { return ReduceTo(call, DType::kBool); }

Lowered LowerMean(Site& site, const forms::Reduction& form) {
  return Reduced(site, Mean(site.AsResult(0), form.axes));
}

Lowered LowerMax(Site& site, const forms::Reduction& form) {
  return Reduced(site, ExtremumAlong<true>(site.AsResult(0), form.axes));
}

Lowered LowerMin(Site& site, const forms::Reduction& form) {
  return Reduced(site, ExtremumAlong<false>(site.AsResult(0), form.axes));
}

// Paddle divides the product by each factor, so the gradient of a zero is NaN.
Lowered LowerProduct(Site& site, const forms::Reduction& form) {
  const Term x = site[0];

  Term y = x;
  for (const int64_t axis : form.axes | std::views::reverse) y = ProductAlong(y, axis);
  if (site.gives_floats()) {
    y = Distinct(y);  // A lone factor may be overwritten, and its product not.
    y = WithSlope(y, x, y * (1.0 / x));
  }
  return Reduced(site, y);
}

Outcome LocateRule(Context& call) {
  if (call.tensor("x").rank() == 0) return NotSupported("a tensor without axes");
  const DType dtype = call.has("dtype") ? call.dtype("dtype") : DType::kInt64;
  if ((Only(dtype) & kIndices) == 0) return WouldRaise("indices must be int32 or int64");
  return ReduceTo(call, dtype);
}

Lowered LowerArgMax(Site& site, const forms::Reduction& form) {
  return PositionOfExtremum<true>(site, form.axes);
}

Lowered LowerArgMin(Site& site, const forms::Reduction& form) {
  return PositionOfExtremum<false>(site, form.axes);
}

Outcome LogSumExpRule(Context& call) {
  if (call.tensor("x").rank() > 4) return NotSupported("more than four axes");
  return ReduceRule(call);
}

Lowered LowerLogSumExp(Site& site, const forms::Reduction& form) {
  return Reduced(site, LogSumExp(site.AsResult(0), form.axes));
}

// Along one axis, or all of them.
Outcome VectorNormRule(Context& call) {
  return NormAlongAxes(call, call.single("p"), call.single("epsilon"));
}

Outcome FrobeniusNormRule(Context& call) { return NormAlongAxes(call, 2, kEpsilonOfNorms); }

Lowered LowerVectorNorm(Site& site, const forms::VectorNorm& form) {
  return Norm(site, site[0], form);
}

Outcome DistanceRule(Context& call) {
  const Tensor x = call.tensor("x");
  const Tensor y = call.tensor("y");
  RETURN_IF_ERROR(SameDType(call, x, y));
  ASSIGN_OR_RETURN(const Shape shape, CommonShape(call, x.shape, y.shape));
  if (shape.empty()) return NotSupported("tensors without axes");
  call.Describe({"x", "y"}, forms::VectorNorm{.axes = AxesBetween(0, std::ssize(shape)),
                                              .p = call.single("p"),
                                              .epsilon = kEpsilonOfNorms});
  return call.New(x.dtype, {});
}

Lowered LowerDistance(Site& site, const forms::VectorNorm& form) {
  return Norm(site, site[0] - site[1], form);
}

Saves SavesOfDistance(const sir::Op& /*op*/) { return {.operands = {0, 1}, .results = {0}}; }

}  // namespace sotd::ops
