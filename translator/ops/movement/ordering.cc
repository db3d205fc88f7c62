// Ops that reorder the elements along an axis. Sorts return the elements and their positions.

#include <algorithm>
#include <set>

#include "translator/ops/family.h"

namespace sotd::ops {
namespace {

Argument ElementsAndPositions(Context& call, const Tensor& x) {
  return Argument::Tuple({call.New(x.dtype, x.shape), call.New(DType::kInt64, x.shape)});
}

// Paddle tracks the positions too, and ignores their gradient.
Terms InOrderOf(const Site& site, int64_t axis, bool descending, Ordering ordering) {
  const Term x = site[0];

  const Term positions = Order(x, axis, site.ResultShape()[axis], descending, ordering);
  return {Gather(x, positions, axis), site.builder.WithGradient(positions, x, Zeros)};
}

}  // namespace

Outcome FlipRule(Context& call) {
  Tensor x = call.tensor("x");
  ASSIGN_OR_RETURN(Ints axes, AxesOf(call, x));
  // An axis that is spelled in both ways is flipped once.
  const Ints given = call.integers("axis");
  if (std::set(given.begin(), given.end()).size() != given.size()) {
    return WouldRaise("an axis is repeated");
  }
  call.Describe({"x"}, forms::Flip{.axes = std::move(axes)});
  return call.New(x.dtype, std::move(x.shape));
}

Lowered LowerFlip(Site& site, const forms::Flip& form) {
  Term x = site[0];

  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    if (Contains(form.axes, axis)) x = Flip(x, axis);
  }
  return x;
}

// Without axes, it rolls the flattened tensor.
Outcome RollRule(Context& call) {
  Tensor x = call.tensor("x");
  ASSIGN_OR_RETURN(Ints axes, AxesOf(call, x));
  Shape shifts = call.sizes("shifts");
  if (shifts.size() != std::max<size_t>(axes.size(), 1)) return NotSupported("such shifts");
  call.Describe({"x"}, forms::Roll{.axes = std::move(axes), .shifts = std::move(shifts)});
  return call.New(x.dtype, std::move(x.shape));
}

Lowered LowerRoll(Site& site, const forms::Roll& form) {
  const auto& [axes, shifts] = form;
  Term x = axes.empty() ? Reshape(site[0], {CountOf(site[0].shape())}) : site[0];
  for (size_t i = 0; i < shifts.size(); ++i) {
    const int64_t axis = axes.empty() ? 0 : axes[i];
    const Size moved = shifts[i] % x.shape()[axis];
    const Size rest = x.shape()[axis] - moved;
    if (moved != 0) x = Concat({Slice(x, axis, rest, moved), Slice(x, axis, 0, rest)}, axis);
  }
  return Reshape(x, site.ResultShape());
}

Outcome SortRule(Context& call) {
  const Tensor x = call.tensor("x");
  ASSIGN_OR_RETURN(const Ints axes, AxesOf(call, x));
  call.Describe({"x"}, forms::Sort{.axis = axes[0],
                                   .descending = call.flag("descending"),
                                   .stable = call.flag("stable")});
  return ElementsAndPositions(call, x);
}

Lowered LowerSort(Site& site, const forms::Sort& form) {
  return InOrderOf(site, form.axis, form.descending,
                   form.stable ? Ordering::kStableSort : Ordering::kSort);
}

Outcome TopKRule(Context& call) {
  Tensor x = call.tensor("x");
  ASSIGN_OR_RETURN(const Ints axes, AxesOf(call, x));
  if (!call.Less(0, call.size("k")) || call.IsEmpty(x.shape)) return NotSupported("no elements");
  if (call.Less(x.shape[axes[0]], call.size("k"))) return WouldRaise("k is too large");
  x.shape[axes[0]] = call.size("k");
  call.Describe({"x"}, forms::TopK{.axis = axes[0],
                                   .descending = call.flag("descending"),
                                   .sorted = call.flag("sorted")});
  return ElementsAndPositions(call, x);
}

Lowered LowerTopK(Site& site, const forms::TopK& form) {
  return InOrderOf(site, form.axis, form.descending,
                   form.sorted ? Ordering::kSortedSelection : Ordering::kSelection);
}

Outcome SearchSortedRule(Context& call) {
  const Tensor x = call.tensor("x");
  Tensor values = call.tensor("values");
  RETURN_IF_ERROR(SameDType(call, x, values));
  const auto rows = [](const Tensor& each) {
    return Shape(each.shape.begin(), each.shape.end() - 1);
  };
  if (x.rank() == 0 || values.rank() == 0 || (x.rank() > 1 && !call.Equal(rows(x), rows(values))))
    return NotSupported("such a search");
  call.Describe({"x", "values"}, forms::Search{.right = call.flag("right")});
  return call.New(call.flag("narrow") ? DType::kInt32 : DType::kInt64, std::move(values.shape));
}

// A bisection with Paddle's own steps, which decide if the sequence is not sorted. It counts in
// floats. A value that is not finite goes to the end.
Lowered LowerSearchSorted(Site& site, const forms::Search& form) {
  const Size& length = site[0].shape().back();
  if (!length.is_constant() || length.hint() > 1 << 24)
    return Refuse("its sequence varies, or is long");
  const Size rows = CountOf(site[0].shape()) / length;
  const Term sequences = Reshape(site[0], {rows, length});
  const Term values = Reshape(site[1], {rows, CountOf(site[1].shape()) / rows});
  const auto end = static_cast<double>(length.hint());
  Term first = site.builder.Constant(0, values.shape());
  Term count = site.builder.Constant(end, values.shape());
  for (int64_t most = length.hint(); most > 0; most /= 2) {
    const Term half = Floor(count * 0.5);
    const Term middle = first + half;
    const Term probe = Gather(sequences, Converted(Clamp(middle, 0, end - 1), DType::kInt64), 1);
    const Term is_past =
        form.right ? IfLess(values, probe, 0.0, 1.0) : IfLess(probe, values, 1.0, 0.0);
    const Term goes_right = IfLess(0.0, count, is_past, 0.0);
    first = IfEqual(goes_right, 0.0, first, middle + 1.0);
    count = IfEqual(goes_right, 0.0, half, count - half - 1.0);
  }
  if (IsFloat(values.dtype())) first = IfLess(Abs(values), HUGE_VAL, first, end);
  return Reshape(Converted(first, DType::kInt64), site.ResultShape());
}

}  // namespace sotd::ops
