// `x[index] = value`. Both forms are always in place.

#include <algorithm>

#include "translator/ops/family.h"
#include "translator/ops/indexing/subscripts.h"

namespace sotd::ops {
namespace {

// `x`, with `part` in the place of what the entries select from `axis` on.
Term Replaced(Term x, Term part, const std::vector<AxisIndex>& entries, int64_t axis) {
  if (axis == x.rank()) return part;
  const Size& start = entries[axis].start;
  const Size end = start + CountTaken(entries[axis]);
  std::vector<Term> parts;
  if (start != 0) parts.push_back(Slice(x, axis, 0, start));
  parts.push_back(Replaced(Slice(x, axis, start, end - start), part, entries, axis + 1));
  if (end != x.shape()[axis]) parts.push_back(Slice(x, axis, end, x.shape()[axis] - end));
  return Concat(parts, axis);
}

}  // namespace

Outcome SetItemRule(Context& call) {
  const Tensor x = call.tensor("x");
  ASSIGN_OR_RETURN(ParsedIndex index, ParseIndex(call, x));
  Shape target = ViewMeta(x, index.basic).shape;
  if (!IsPossible(target)) return NotSupported("such a selection");
  const Argument& value = call.argument("value");
  if (!call.IsTensor(value) && !call.NumberType(value)) {
    return NotSupported("a value that is neither a tensor nor a real number");
  }
  const bool is_advanced = !index.tensors.empty();
  const bool knows_target = !index.has_mask && index.unforeseen.empty();
  if (is_advanced && knows_target) {
    ASSIGN_OR_RETURN(target, GatheredShape(call, std::move(target), index));
  }
  // Only the kernel knows how many elements a mask selects.
  if (call.IsEmpty(target)) {
    call.Doubt();
  } else if (call.IsTensor(value) && knows_target) {
    const Shape source = call.TensorOf(value).shape;
    if (is_advanced && source.size() > target.size()) return NotSupported("a value with more axes");
    // Paddle drops the extra axes, except on its path for a value of one element.
    call.op().can_raise |= source.size() > target.size();
    RETURN_IF_ERROR(CheckAssignable(call, source, target));
  }
  const auto is_new_axis = [](const AxisIndex& entry) { return entry.kind == IndexKind::kInsert; };
  const auto skips = [](const AxisIndex& entry) { return entry.step != 1; };
  const bool is_dense = x.IsSurelyContiguous() && std::ranges::none_of(index.basic, skips);
  const bool is_lone_mask = index.has_mask && call.argument("index").items.size() == 1;
  const bool is_fill = is_lone_mask && !call.IsTensor(value);
  // In other cases, Paddle may write other elements than the same subscript reads.
  const bool reads_alike = x.rank() > 0 && std::ranges::none_of(index.basic, is_new_axis) &&
                           (!is_advanced || is_dense) && (!index.has_mask || is_lone_mask);
  if (reads_alike && !is_fill) call.op().subscript = call.op().arguments.at(1);
  if (knows_target) call.op().written_count = ElementCount(target);
  if (call.IsTensor(value) && std::ranges::count_if(index.basic, is_new_axis) > 1) {
    call.op().can_raise = true;
    call.LeaveToPaddle("Paddle may reject a value for several new axes");
  } else if (!is_advanced && index.positions.empty() && knows_target) {
    call.Describe({"x", "value"}, forms::Index{std::move(index.basic)});
    call.op().form.in_place = true;
  } else if (is_fill) {
    call.DescribeAs(DefinitionOf(Kind::kSetWhere), {"x", "index", "value"});
    call.op().form.in_place = true;
  } else if (is_advanced && knows_target && index.is_whole && index.positions.empty() &&
             AreNeighbours(index.tensor_axes) && x.IsSurelyContiguous()) {
    DescribePut(call, "value", index, {.is_assignment = true});
    call.op().form.in_place = true;
  } else {
    call.LeaveToPaddle("tensors give the places that it writes");
  }
  RETURN_IF_ERROR(call.Write(x).status());
  return Argument();
}

// As exported programs spell it. The odd cases, and all with a gradient, are left to Paddle.
Outcome SetSliceRule(Context& call) {
  const Tensor x = call.tensor("x");
  const Ints axes = call.integers("axes");
  const Shape starts = call.sizes("starts");
  const Shape ends = call.sizes("ends");
  const std::vector<Argument> values =
      call.has("value") ? std::vector{call.argument("value")} : call.argument("values").items;
  bool is_plain = call.op().differentiated.empty() && call.integers("inserted").empty() &&
                  starts.size() == axes.size() && ends.size() == axes.size() &&
                  call.sizes("steps") == Shape(axes.size(), 1) && values.size() == 1 &&
                  (call.IsTensor(values[0]) ? call.tensor("value").dtype == x.dtype
                                            : call.NumberType(values[0]).has_value());
  std::vector<AxisIndex> index;
  for (const Size& size : x.shape) index.push_back({.size = size});
  for (size_t i = 0; is_plain && i < axes.size(); ++i) {
    is_plain = axes[i] >= 0 && axes[i] < x.rank() && std::ranges::count(axes, axes[i]) == 1 &&
               !IsUnforeseen(call, x.shape[axes[i]], starts[i], ends[i]);
    if (is_plain) index[axes[i]] = RangeOf(call, x.shape[axes[i]], starts[i], ends[i], 1);
  }
  for (const int64_t axis : call.integers("dropped")) {
    is_plain = is_plain && Contains(axes, axis) && call.Equal(index[axis].size, 1);
    if (is_plain) index[axis].kind = IndexKind::kDrop;
  }
  const Shape target = ViewMeta(x, index).shape;
  const Shape source = call.has("value") ? call.tensor("value").shape : Shape();
  if (is_plain && !call.IsEmpty(target) && source.size() <= target.size() &&
      CheckAssignable(call, source, target).ok()) {
    call.Describe({"x", call.has("value") ? "value" : "values"}, forms::Index{std::move(index)});
    call.op().form.in_place = true;
  } else {
    call.op().can_raise = true;
    call.LeaveToPaddle("its slice is odd, or needs a gradient");
  }
  return call.Write(x);
}

Lowered LowerSetIndex(Site& site, const forms::Index& form) {
  std::vector<AxisIndex> entries;
  Shape selected;  // As the user sees it.
  Shape box;
  for (const AxisIndex& entry : form.index) {
    if (entry.kind != IndexKind::kDrop) selected.push_back(entry.size);
    if (entry.kind == IndexKind::kInsert) continue;
    if (entry.step != 1) return Refuse("its slice has a step");
    entries.push_back(entry);
    box.push_back(CountTaken(entry));
    if (!site.builder.RequireAtLeast(box.back(), 1)) return Refuse("its slice is empty");
  }
  const Term x = site[0];
  const Term value = site.AsResult(1);
  if (value.rank() > std::ssize(selected)) return Refuse("its value has more axes than its slice");
  if (IsSmallPart(box, x.shape())) return Refuse(kWritesSmallPart);
  const Term y = Replaced(x, Reshape(Broadcast(value, selected), box), entries, 0);
  if (box != x.shape()) return y;
  // What is overwritten still gets a gradient, of zeros.
  return IsInteger(y.dtype()) ? y : WithExtraGradient(y, x, Zeros);
}

// The mask covers the first axes, and the value is a number.
Lowered LowerSetWhere(Site& site) {
  Shape shape = site[1].shape();
  shape.resize(site[0].rank(), 1);
  return IfEqual(Reshape(site[1], shape), 0.0, site[0], site.AsResult(2));
}

}  // namespace sotd::ops
