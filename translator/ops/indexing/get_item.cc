// `x[index]`, and the ops that slice.

#include <algorithm>
#include <span>
#include <utility>

#include "translator/ops/family.h"
#include "translator/ops/indexing/masks.h"
#include "translator/ops/indexing/subscripts.h"

namespace sotd::ops {
namespace {

Outcome BasicView(Context& call, const Tensor& x, std::vector<AxisIndex> index) {
  TensorMeta view = ViewMeta(x, index);
  call.Describe({"x"}, forms::Index{std::move(index)});
  return call.View(x, std::move(view.shape), std::move(view.strides));
}

// Paddle works out the ranges of those entries.
Outcome UnforeseenView(Context& call, const Tensor& x, std::vector<AxisIndex> index,
                       const std::vector<size_t>& unforeseen) {
  for (const size_t entry : unforeseen) {
    ASSIGN_OR_RETURN(index[entry].size, call.Learn());
  }
  call.DescribeAs(DefinitionOf(Kind::kSelect), {"x"});
  return call.MayView(x, ViewMeta(x, index).shape);
}

// The mask's axes become one.
Outcome Masked(Context& call, const Tensor& x, const ParsedIndex& index) {
  if (index.tensors.size() != 1 || !index.unforeseen.empty())
    return DependsOnData("a mask selects the elements");
  if (index.tensor_axes[0] > 0 && x.strides && !call.IsContiguous(x))
    return NotSupported("tensors that index the later axes of a strided tensor");
  const Tensor& mask = index.tensors[0];
  Shape shape = ViewMeta(x, index.basic).shape;
  const auto first = shape.begin() + index.tensor_axes[0];
  ASSIGN_OR_RETURN(*first, CountNonzero(call, mask, mask.shape));
  shape.erase(first + 1, first + mask.rank());
  if (index.positions.empty() && (index.tensor_axes[0] == 0 || x.strides)) {
    call.DescribeAs(DefinitionOf(Kind::kIndexByMask), {"x"},
                    forms::IndexByMask{index.tensor_axes[0], index.basic});
    call.op().form.operands.push_back(call.OperandOf(Argument::Value(mask.id)));
  } else {
    call.DescribeAs(DefinitionOf(Kind::kSelect), {"x"});
  }
  Argument result = call.New(x.dtype, std::move(shape));
  if (!index.is_whole || index.tensor_axes[0] != 0 || !x.IsSurelyContiguous())
    call.op().results[0].meta.strides.reset();
  return result;
}

// The operands are x, the tensors without axes, and the others.
void DescribeByTensors(Context& call, const ParsedIndex& index) {
  call.DescribeAs(
      DefinitionOf(Kind::kIndexByTensors), {"x"},
      forms::IndexByTensors{.position_axes = index.position_axes,
                            .axes = {index.tensor_axes.begin(), index.tensor_axes.end()},
                            .index = index.basic});
  for (const std::vector<Tensor>* tensors : {&index.positions, &index.tensors}) {
    for (const Tensor& tensor : *tensors) {
      call.op().form.operands.push_back(call.OperandOf(Argument::Value(tensor.id)));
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
    call.LeaveToPaddle("the strides of its operand are unknown");
  }
  Argument result = call.New(x.dtype, std::move(shape));
  // Paddle may transpose its result into place.
  if (!index.is_whole || index.tensor_axes.back() + 1 != std::ssize(index.tensors)) {
    call.op().results[0].meta.strides.reset();
  }
  return result;
}

// Applies ints, slices and None.
Term Selection(Term x, const std::vector<AxisIndex>& index) {
  Shape shape;
  int64_t axis = 0;
  for (const AxisIndex& entry : index) {
    if (entry.kind != IndexKind::kDrop) shape.push_back(entry.size);
    if (entry.kind == IndexKind::kInsert) continue;
    x = Slice(x, axis++, entry.start, CountTaken(entry), entry.step);
  }
  return Reshape(x, shape);
}

// One index for each of the axes, which become one axis: in their place if they are neighbours,
// and otherwise the first.
Term GatherTogether(Term x, const Dims& axes, std::span<const std::optional<Term>> indices) {
  const Term flat = FlatIndices(x.shape(), axes, indices);
  const int64_t place = axes.back() - axes[0] + 1 == std::ssize(axes) ? axes[0] : 0;
  Dims order = AxesBetween(0, x.rank());
  std::erase_if(order, [&](int64_t axis) { return Contains(axes, axis); });
  Shape merged = Permuted(x.shape(), order);
  merged.insert(merged.begin() + place, CountOf(Permuted(x.shape(), axes)));
  order.insert(order.begin() + place, axes.begin(), axes.end());
  return Gather(Reshape(Transpose(x, order), merged), AlongAxis(flat, std::ssize(merged), place),
                place);
}

}  // namespace

Outcome GetItemRule(Context& call) {
  const Tensor x = call.tensor("x");
  if (call.IsEmpty(x.shape)) call.Doubt();
  ASSIGN_OR_RETURN(ParsedIndex index, ParseIndex(call, x));
  if (index.has_mask) return Masked(call, x, index);
  if (!index.unforeseen.empty()) {
    if (!index.tensors.empty()) return DependsOnData("the bounds of a slice");
    return UnforeseenView(call, x, std::move(index.basic), index.unforeseen);
  }
  if (!index.tensors.empty()) return Gathered(call, x, index);
  if (!index.positions.empty()) {
    DescribeByTensors(call, index);
    return call.MayView(x, ViewMeta(x, index.basic).shape);
  }
  return index.is_whole ? Twin(call) : BasicView(call, x, std::move(index.basic));
}

Outcome SliceRule(Context& call) {
  const Tensor x = call.tensor("x");
  const Ints axes = call.integers("axes");
  const Shape starts = call.sizes("starts");
  const Shape ends = call.sizes("ends");
  if (starts.size() != axes.size() || ends.size() != axes.size()) {
    return WouldRaise("each axis needs two bounds");
  }
  const Ints steps = call.has("steps") ? call.integers("steps") : Ints(axes.size(), 1);
  if (axes.empty() || steps.size() != axes.size() || std::ranges::min(steps) < 1)
    return NotSupported("such a slice");
  std::vector<AxisIndex> index;
  for (const Size& size : x.shape) index.push_back({.size = size});
  const Ints dropped = call.integers("dropped");
  std::vector<size_t> unforeseen;
  for (size_t i = 0; i < axes.size(); ++i) {
    if (axes[i] < 0 || axes[i] >= x.rank() || std::ranges::count(axes, axes[i]) > 1) {
      return NotSupported("such axes");
    }
    if (!Contains(dropped, axes[i]) && IsUnforeseen(call, x.shape[axes[i]], starts[i], ends[i])) {
      unforeseen.push_back(axes[i]);
    } else {
      index[axes[i]] = RangeOf(call, x.shape[axes[i]], starts[i], ends[i], steps[i]);
    }
  }
  for (const int64_t axis : dropped) {
    if (std::ranges::count(axes, axis) == 0 || !call.Equal(index[axis].size, 1))
      return NotSupported("dropping such an axis");
    index[axis].kind = IndexKind::kDrop;
  }
  if (!unforeseen.empty()) return UnforeseenView(call, x, std::move(index), unforeseen);
  return BasicView(call, x, std::move(index));
}

// A size of -1 reaches to the end. The result is a copy.
Outcome CropRule(Context& call) {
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
  call.Describe({"x"}, forms::Index{std::move(index)});
  return call.New(x.dtype, std::move(shape));
}

Lowered LowerIndex(Site& site, const forms::Index& form) { return Selection(site[0], form.index); }

Lowered LowerIndexByTensors(Site& site, const forms::IndexByTensors& form) {
  Term x = site[0];
  size_t next = 1;
  for (const int64_t axis : form.position_axes) {
    x = Gather(x, CheckedAlong(x, axis, site[next++], true), axis);
  }
  x = Selection(x, form.index);
  if (next < site.operands.size()) {
    x = GatherTogether(x, form.axes, std::span(site.operands).subspan(next));
  }
  return Reshape(x, site.ResultShape());
}

Lowered LowerIndexByMask(Site& site, const forms::IndexByMask& form) {
  Shape merged = site.ResultShape();
  const Size count = std::exchange(merged[form.axis], CountOf(site[1].shape()));
  const Term positions = AlongAxis(NonzeroPositions(site[1], count), std::ssize(merged), form.axis);
  return Gather(Reshape(Selection(site[0], form.index), merged), positions, form.axis);
}

// Paddle calls `masked_select` if the mask covers all axes, and else indexes by its positions.
Saves SavesOfIndexByMask(const sir::Op& op) {
  return op.results[0].meta.rank() == 1 ? KeepsSecond(op) : Saves{.copied = {1}};
}

// Paddle reads a tensor without axes as a number, and broadcasts the others into copies.
Saves SavesOfIndexByTensors(const sir::Op& op) {
  const size_t first = 1 + op.form.as<forms::IndexByTensors>().position_axes.size();
  Saves saves = {.operands = OperandsFrom(op, first), .copied = OperandsFrom(op, 1)};
  const auto shape = [&](size_t i) {
    return op.form.operands[i].meta.value_or(TensorMeta{}).shape;
  };
  if (!std::ranges::all_of(saves.operands, [&](size_t i) { return shape(i) == shape(first); })) {
    saves.operands.clear();
  }
  for (const size_t position : saves.operands) saves.copied.erase(position);
  return saves;
}

}  // namespace sotd::ops
