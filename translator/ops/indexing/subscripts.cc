#include "translator/ops/indexing/subscripts.h"

#include <algorithm>

namespace sotd::ops {
namespace {

bool IsEllipsis(const Argument& item) {
  const auto* named = item.constant.As<Constant::Named>();
  return named != nullptr && named->name == "Ellipsis";
}

absl::Status AddSlice(Context& call, const Size& size, const Argument& slice, ParsedIndex& index) {
  constexpr int64_t kLargestBound = (int64_t{1} << 31) - 1;
  std::optional<Size> bounds[3];
  bool has_tensor = false;
  for (int i = 0; i < 3; ++i) {
    const Argument& bound = slice.items[i];
    has_tensor |= bound.is_value();
    if (bound.is_none() || bound.is_value()) continue;
    bounds[i] = bound.AsSize();
    if (!bounds[i] || bounds[i]->hint() > kLargestBound || bounds[i]->hint() < -kLargestBound) {
      return NotSupported("such a bound of a slice");
    }
  }
  if (has_tensor && !call.does_without_elements())
    return call.LacksElements(slice, "a tensor bounds a slice");
  if (has_tensor || IsUnforeseen(call, size, bounds[0], bounds[1])) {
    call.op().can_raise = true;
    index.is_whole = false;
    index.unforeseen.push_back(index.basic.size());
    index.basic.push_back({.size = size});
    return absl::OkStatus();
  }
  const int64_t step = call.Fix(bounds[2].value_or(1));
  if (step == 0) return WouldRaise("the step of a slice is zero");
  AxisIndex range = RangeOf(call, size, bounds[0], bounds[1], step);
  if (step != 1 && call.Equal(range.size, 0)) return NotSupported("an empty slice with a step");
  index.basic.push_back(range);
  return absl::OkStatus();
}

absl::StatusOr<AxisIndex> PositionOf(Context& call, const Size& size, const Size& position) {
  const Size start = call.Less(position, 0) ? size + position : position;
  if (call.Less(start, 0) || !call.Less(start, size)) return WouldRaise("an index is out of range");
  return AxisIndex{.kind = IndexKind::kDrop, .start = start};
}

int AxesTakenBy(const Context& call, const Argument& item) {
  if (item.is_none() || IsEllipsis(item) || item.constant.Is<bool>()) return 0;
  if (!call.IsTensor(item)) return 1;
  const Tensor tensor = call.TensorOf(item);
  return tensor.dtype == DType::kBool ? tensor.rank() : 1;
}

absl::Status AddTensor(Context& call, const Tensor& x, int axis, Tensor tensor,
                       ParsedIndex& index) {
  call.op().can_raise = true;
  const bool is_mask = tensor.dtype == DType::kBool && tensor.rank() > 0;
  if (!is_mask && (Only(tensor.dtype) & kIndices) == 0) return NotSupported("such an index");
  if (tensor.rank() == 0) {
    index.positions.push_back(std::move(tensor));
    index.position_axes.push_back(axis);
    index.is_whole = false;
    index.basic.push_back({.kind = IndexKind::kDrop});
    return absl::OkStatus();
  }
  // Paddle then gathers along another axis than NumPy does.
  if (std::ranges::count(index.basic, IndexKind::kInsert, &AxisIndex::kind) > 0) {
    return NotSupported("a tensor after None in an index");
  }
  const auto stays = [](const AxisIndex& entry) { return entry.kind != IndexKind::kDrop; };
  index.tensor_axes.push_back(static_cast<int>(std::ranges::count_if(index.basic, stays)));
  for (int i = 0; i < (is_mask ? tensor.rank() : 1); ++i) {
    if (is_mask && !call.Equal(tensor.shape[i], x.shape[axis + i])) {
      return WouldRaise("the mask has another shape");
    }
    index.basic.push_back({.size = x.shape[axis + i]});
  }
  index.has_mask |= is_mask;
  index.tensors.push_back(std::move(tensor));
  return absl::OkStatus();
}

// Paddle moves each None left for the ints before it. It counts earlier Nones in the None's
// position but not in those of the ints, so an int that comes just after may move it too.
bool MisplacesNewAxis(const std::vector<AxisIndex>& index) {
  int64_t inserted = 0;
  int64_t axes_to_mistake = 0;
  for (const AxisIndex& entry : index) {
    if (entry.kind == IndexKind::kInsert) {
      axes_to_mistake = inserted++;
    } else if (axes_to_mistake-- > 0 && entry.kind == IndexKind::kDrop) {
      return true;
    }
  }
  return false;
}

}  // namespace

AxisIndex RangeOf(Context& call, const Size& size, const std::optional<Size>& start,
                  const std::optional<Size>& stop, int64_t step) {
  const Size lowest = step > 0 ? 0 : -1;
  const Size highest = size + lowest;
  const auto clamp = [&](const Size& bound) {
    const Size position = call.Less(bound, 0) ? size + bound : bound;
    if (call.SurelyLess(highest, position + 1)) return size + lowest;
    return call.Less(position, lowest) ? lowest : call.Less(highest, position) ? highest : position;
  };
  const Size first = start ? clamp(*start) : step > 0 ? lowest : highest;
  const Size end = stop ? clamp(*stop) : step > 0 ? highest : lowest;
  const Size span = step > 0 ? end - first : first - end;
  if (!call.Less(0, span)) return {.size = 0};
  const int64_t stride = step > 0 ? step : -step;
  return {.start = first, .step = step, .size = (span + (stride - 1)) / stride};
}

bool IsUnforeseen(const Context& call, const Size& size, const std::optional<Size>& start,
                  const std::optional<Size>& stop) {
  constexpr int64_t kPastAnyEnd = 1 << 30;
  const auto is_learned = [&](const Size& each) { return call.builder().IsLearned(each); };
  const Size end = stop.value_or(size);
  const bool reaches_end = end == size || (end.is_constant() && end.hint() >= kPastAnyEnd);
  return std::ranges::any_of(Shape{size, start.value_or(0), end}, is_learned) &&
         (start.value_or(0) != 0 || !reaches_end);
}

absl::StatusOr<ParsedIndex> ParseIndex(Context& call, const Tensor& x) {
  const std::vector<Argument>& items = call.argument("index").items;
  int64_t untouched = x.rank();
  for (const Argument& item : items) untouched -= AxesTakenBy(call, item);
  if (untouched < 0) return WouldRaise("too many indices");
  if (std::ranges::count_if(items, IsEllipsis) > 1) return WouldRaise("two ellipses");
  // Paddle counts a mask as one axis when it works out what an ellipsis stands for.
  const auto takes_several = [&](const Argument& item) { return AxesTakenBy(call, item) > 1; };
  if (std::ranges::any_of(items, takes_several) && std::ranges::any_of(items, IsEllipsis) &&
      !IsEllipsis(items.back()))
    return NotSupported("an ellipsis beside a mask of several axes");

  ParsedIndex index;
  int axis = 0;
  const auto keep_untouched = [&] {
    for (; untouched > 0; --untouched) index.basic.push_back({.size = x.shape[axis++]});
  };
  for (const Argument& item : items) {
    if (IsEllipsis(item)) {
      keep_untouched();
    } else if (item.is_none()) {
      index.basic.push_back({.kind = IndexKind::kInsert});
      index.is_whole = false;
    } else if (item.kind == Argument::Kind::kSlice) {
      RETURN_IF_ERROR(AddSlice(call, x.shape[axis], item, index));
    } else if (const std::optional<Size> position = item.AsSize()) {
      ASSIGN_OR_RETURN(const AxisIndex entry, PositionOf(call, x.shape[axis], *position));
      index.basic.push_back(entry);
      index.is_whole = false;
    } else if (call.IsTensor(item)) {
      RETURN_IF_ERROR(AddTensor(call, x, axis, call.TensorOf(item), index));
    } else {
      return NotSupported("such an index");
    }
    axis += AxesTakenBy(call, item);
  }
  keep_untouched();
  if (MisplacesNewAxis(index.basic)) return NotSupported("a new axis that Paddle puts too early");
  const auto reverses = [](const AxisIndex& entry) { return entry.step < 0; };
  // Paddle then reaches out of bounds.
  if (!index.tensors.empty() && std::ranges::any_of(index.basic, reverses)) {
    return NotSupported("tensors in an index that also reverses an axis");
  }
  const auto is_unstepped = [](const AxisIndex& entry) { return entry.step == 1; };
  Shape kept;
  for (const AxisIndex& entry : index.basic) kept.push_back(entry.size);
  index.is_whole =
      index.is_whole && std::ranges::all_of(index.basic, is_unstepped) && call.Equal(kept, x.shape);
  return index;
}

TensorMeta ViewMeta(const Tensor& x, const std::vector<AxisIndex>& index) {
  TensorMeta view;
  Shape strides;
  int axis = 0;
  for (const AxisIndex& entry : index) {
    if (entry.kind != IndexKind::kDrop) {
      view.shape.push_back(entry.size);
      const bool is_known = x.strides && entry.kind == IndexKind::kRange;
      strides.push_back(is_known ? (*x.strides)[axis] * entry.step : 0);
    }
    if (entry.kind != IndexKind::kInsert) ++axis;
  }
  // A new axis steps over all of the next one.
  Size span = 1;
  int position = view.rank();
  for (auto entry = index.rbegin(); entry != index.rend(); ++entry) {
    if (entry->kind == IndexKind::kDrop) continue;
    --position;
    if (entry->kind == IndexKind::kInsert) strides[position] = span;
    span = strides[position] * entry->size;
  }
  if (x.strides) view.strides = std::move(strides);
  return view;
}

bool AreNeighbours(const std::vector<int>& axes) {
  return axes.back() - axes.front() + 1 == std::ssize(axes);
}

absl::StatusOr<Shape> GatheredShape(Context& call, Shape shape, const ParsedIndex& index) {
  Shape common;
  for (const Tensor& tensor : index.tensors) {
    ASSIGN_OR_RETURN(common, CommonShape(call, common, tensor.shape));
  }
  if (call.IsEmpty(common)) call.Doubt();
  if (call.IsEmpty(shape) && !call.IsEmpty(common))
    return NotSupported("positions in an empty tensor");
  const std::vector<int>& axes = index.tensor_axes;
  for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) shape.erase(shape.begin() + *axis);
  shape.insert(shape.begin() + (AreNeighbours(axes) ? axes.front() : 0), common.begin(),
               common.end());
  return shape;
}

Term FlatIndices(const Shape& shape, const Dims& axes,
                 std::span<const std::optional<Term>> indices) {
  Term flat;
  for (size_t i = 0; i < axes.size(); ++i) {
    const Size& size = shape[axes[i]];
    const Term index = CheckedIndices(indices[i].value_or(Term{}), size, true);
    flat = i == 0 ? index : flat * index.builder->Integer(size) + index;
  }
  return flat;
}

absl::Status CheckAssignable(Context& call, Shape value, const Shape& target) {
  while (value.size() > target.size() && call.Equal(value[0], 1)) value.erase(value.begin());
  ASSIGN_OR_RETURN(const Shape common, CommonShape(call, value, target));
  return call.Equal(common, target) ? absl::OkStatus() : WouldRaise("the value is too large");
}

void DescribePut(Context& call, std::string_view values, const ParsedIndex& index,
                 forms::Put form) {
  form.axis = index.tensor_axes[0];
  call.DescribeAs(DefinitionOf(Kind::kPut), {"x", values}, form);
  for (const Tensor& tensor : index.tensors)
    call.op().form.operands.push_back(call.OperandOf(Argument::Value(tensor.id)));
}

bool IsSmallPart(const Shape& part, const Shape& whole) {
  constexpr int64_t kSmallTensor = 4096;
  return Typical(CountOf(whole)) >
         std::max(kSmallTensor, sir::kMostCopiedPerWritten * Typical(CountOf(part)));
}

}  // namespace sotd::ops
