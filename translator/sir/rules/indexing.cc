// `x[index]` and `x[index] = value`.
//
// Paddle first applies the basic part of an index (ints, slices, None), which gives a view, and
// then gathers from that view with the index's tensors.

#include <algorithm>

#include "translator/sir/rules/shapes.h"

namespace sotd::sir {
namespace {

using IndexKind = AxisIndex::Kind;

struct ParsedIndex {
  std::vector<AxisIndex> basic;
  bool is_whole = true;  // The basic part changes nothing.
  bool has_mask = false;
  std::vector<Tensor> tensors;    // The ones with axes.
  std::vector<int> tensor_axes;   // Where each of those applies in the view.
  std::vector<Tensor> positions;  // The ones without axes, which act as ints.
  Ints position_axes;             // Where each of those applies in x.
};

bool IsEllipsis(const Argument& item) {
  const auto* named = item.constant.As<Constant::Named>();
  return named != nullptr && named->name == "Ellipsis";
}

// Python's meaning of start:stop:step.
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

absl::StatusOr<AxisIndex> SliceOf(Context& call, const Size& size, const Argument& slice) {
  constexpr int64_t kLargestBound = (int64_t{1} << 31) - 1;
  std::optional<Size> bounds[3];
  for (int i = 0; i < 3; ++i) {
    const Argument& bound = slice.items[i];
    if (bound.is_value()) return DependsOnData("a tensor bounds a slice");
    if (bound.is_none()) continue;
    bounds[i] = bound.AsSize();
    if (!bounds[i] || bounds[i]->hint() > kLargestBound || bounds[i]->hint() < -kLargestBound) {
      return NotSupported("such a bound of a slice");
    }
  }
  const int64_t step = call.Fix(bounds[2].value_or(1));
  if (step == 0) return WouldRaise("the step of a slice is zero");
  AxisIndex range = RangeOf(call, size, bounds[0], bounds[1], step);
  if (step != 1 && call.Equal(range.size, 0)) return NotSupported("an empty slice with a step");
  return range;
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

absl::StatusOr<ParsedIndex> ParseIndex(Context& call, const Tensor& x) {
  const std::vector<Argument>& items = call.argument("index").items;
  int64_t untouched = x.rank();
  for (const Argument& item : items) untouched -= AxesTakenBy(call, item);
  if (untouched < 0) return WouldRaise("too many indices");
  if (std::ranges::count_if(items, IsEllipsis) > 1) return WouldRaise("two ellipses");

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
      ASSIGN_OR_RETURN(const AxisIndex range, SliceOf(call, x.shape[axis], item));
      index.basic.push_back(range);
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

// The shape and strides of the view that a basic index gives.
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

// The tensors' common shape takes their place if they are neighbours, and goes first otherwise.
absl::StatusOr<Shape> GatheredShape(Context& call, Shape shape, const ParsedIndex& index) {
  Shape common;
  for (const Tensor& tensor : index.tensors) {
    ASSIGN_OR_RETURN(common, Broadcast(call, common, tensor.shape));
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

Outcome BasicView(Context& call, const Tensor& x, std::vector<AxisIndex> index) {
  TensorMeta view = ViewMeta(x, index);
  call.Describe({"x"});
  call.op().form.index = std::move(index);
  return call.View(x, std::move(view.shape), std::move(view.strides));
}

void DescribeByTensors(Context& call, const ParsedIndex& index) {
  call.Describe({"x"}, {{"position_axes", index.position_axes},
                        {"axes", Ints(index.tensor_axes.begin(), index.tensor_axes.end())}});
  Form& form = call.op().form;
  form.name = "index_by_tensors";
  form.index = index.basic;
  for (const std::vector<Tensor>* tensors : {&index.positions, &index.tensors}) {
    for (const Tensor& tensor : *tensors) {
      form.operands.push_back(call.OperandOf(Argument::Value(tensor.id)));
    }
  }
}

Outcome Gathered(Context& call, const Tensor& x, const ParsedIndex& index) {
  ASSIGN_OR_RETURN(Shape shape, GatheredShape(call, ViewMeta(x, index.basic).shape, index));
  // Unless x is contiguous, Paddle then applies the tensors to its first axes instead.
  const bool needs_contiguity = index.tensor_axes.front() > 0 && AreNeighbours(index.tensor_axes);
  if (!needs_contiguity || call.IsContiguous(x)) {
    DescribeByTensors(call, index);
  } else if (x.strides) {
    return NotSupported("tensors that index the later axes of a strided tensor");
  } else {
    call.op().is_inferred = true;
  }
  Argument result = call.New(x.dtype, std::move(shape));
  // Paddle may transpose its result into place.
  if (!index.is_whole || index.tensor_axes.back() + 1 != std::ssize(index.tensors)) {
    call.op().results[0].meta.strides.reset();
  }
  return result;
}

Outcome GetItem(Context& call) {
  const Tensor x = call.tensor("x");
  if (call.IsEmpty(x.shape)) call.Doubt();
  ASSIGN_OR_RETURN(ParsedIndex index, ParseIndex(call, x));
  if (index.has_mask) return DependsOnData("a mask selects the elements");
  if (!index.tensors.empty()) return Gathered(call, x, index);
  if (!index.positions.empty()) {
    DescribeByTensors(call, index);
    return call.MayView(x, ViewMeta(x, index.basic).shape);
  }
  return index.is_whole ? call.Twin(x) : BasicView(call, x, std::move(index.basic));
}

absl::Status CheckAssignable(Context& call, Shape value, const Shape& target) {
  while (value.size() > target.size() && call.Equal(value[0], 1)) value.erase(value.begin());
  ASSIGN_OR_RETURN(const Shape common, Broadcast(call, value, target));
  return call.Equal(common, target) ? absl::OkStatus() : WouldRaise("the value is too large");
}

Outcome SetItem(Context& call) {
  const Tensor x = call.tensor("x");
  ASSIGN_OR_RETURN(ParsedIndex index, ParseIndex(call, x));
  Shape target = ViewMeta(x, index.basic).shape;
  if (!IsPossible(target)) return NotSupported("such a selection");
  const Argument& value = call.argument("value");
  if (!call.IsTensor(value) && !call.NumberType(value)) {
    return NotSupported("a value that is neither a tensor nor a real number");
  }
  const bool is_advanced = !index.tensors.empty();
  if (is_advanced && !index.has_mask) {
    ASSIGN_OR_RETURN(target, GatheredShape(call, std::move(target), index));
  }
  // Only the kernel knows how many elements a mask selects.
  if (call.IsEmpty(target)) {
    call.Doubt();
  } else if (call.IsTensor(value) && !index.has_mask) {
    const Shape source = call.TensorOf(value).shape;
    if (is_advanced && source.size() > target.size()) return NotSupported("a value with more axes");
    RETURN_IF_ERROR(CheckAssignable(call, source, target));
  }
  if (!is_advanced && index.positions.empty()) {
    call.Describe({"x", "value"});
    call.op().form.index = std::move(index.basic);
    call.op().form.in_place = true;
  } else if (index.has_mask && call.argument("index").items.size() == 1 && !call.IsTensor(value)) {
    call.Describe({"x", "index", "value"});
    call.op().form.name = "set_where";
    call.op().form.in_place = true;
  }
  RETURN_IF_ERROR(call.Write(x).status());
  return Argument();
}

Outcome SliceAxes(Context& call) {
  const Tensor x = call.tensor("x");
  const Ints axes = call.integers("axes");
  const Shape starts = call.sizes("starts");
  const Shape ends = call.sizes("ends");
  if (starts.size() != axes.size() || ends.size() != axes.size()) {
    return WouldRaise("each axis needs two bounds");
  }
  const Ints steps = call.has("steps") ? call.integers("steps") : Ints(axes.size(), 1);
  if (axes.empty() || !call.integers("dropped").empty() || steps.size() != axes.size() ||
      std::ranges::min(steps) < 1) {
    return NotSupported("such a slice");
  }
  std::vector<AxisIndex> index;
  for (const Size& size : x.shape) index.push_back({.size = size});
  for (size_t i = 0; i < axes.size(); ++i) {
    if (axes[i] < 0 || axes[i] >= x.rank() || std::ranges::count(axes, axes[i]) > 1) {
      return NotSupported("such axes");
    }
    index[axes[i]] = RangeOf(call, x.shape[axes[i]], starts[i], ends[i], steps[i]);
  }
  return BasicView(call, x, std::move(index));
}

// A size of -1 reaches to the end. The result is a copy.
Outcome Crop(Context& call) {
  const Tensor x = call.tensor("x");
  Shape shape = call.sizes("shape");
  const Shape offsets = call.sizes("offsets");
  if (x.rank() == 0 || shape.size() != x.shape.size() || offsets.size() != shape.size()) {
    return NotSupported("such a box");
  }
  std::vector<AxisIndex> index;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const Size room = x.shape[axis] - offsets[axis];
    if (shape[axis] == -1) shape[axis] = room;
    if (call.Less(offsets[axis], 0) || call.Less(shape[axis], 1) || call.Less(room, shape[axis])) {
      return NotSupported("a box that is empty or sticks out");
    }
    index.push_back({.start = offsets[axis], .size = shape[axis]});
  }
  call.Describe({"x"});
  call.op().form.index = std::move(index);
  return call.New(x.dtype, std::move(shape));
}

}  // namespace

std::vector<Rule> IndexingRules() {
  return {
      {"Tensor._getitem_dygraph", "Tensor x, index index", GetItem,
       kPlain | kHalves | Only(DType::kUint8), kEmptyToo, "index"},
      {"Tensor._setitem_dygraph", "Tensor x, index index, any value", SetItem, kPlain, 0,
       "set_index"},
      {"crop", "Tensor x, sizes shape, sizes offsets", Crop, kNumbers, 0, "index"},
      {"strided_slice", "Tensor x, ints axes, sizes starts, sizes ends, ints steps", SliceAxes,
       kEvery, 0, "index"},
      {"slice", "Tensor x, ints axes, sizes starts, sizes ends, ints flags, ints dropped",
       SliceAxes, kEvery, 0, "index"},
  };
}

}  // namespace sotd::sir
