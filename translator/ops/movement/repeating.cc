// Ops that repeat elements.

#include <algorithm>

#include "translator/ops/family.h"

namespace sotd::ops {
namespace {

Outcome ExpandTo(Context& call, const Shape& target) {
  const Tensor x = call.tensor("x");
  ASSIGN_OR_RETURN(const Shape common, CommonShape(call, x.shape, target));
  if (!CanBeEqual(call, common, target)) return WouldRaise("the tensor is larger than the shape");
  call.Describe({"x"});
  // Accelerators may answer with strides of zero.
  return call.on_cpu() ? call.New(x.dtype, target) : call.MayView(x, target);
}

// One result of the shape for each of the tensors.
Outcome SpreadEach(Context& call, const Shape& shape) {
  const std::vector<Tensor> pieces = call.tensors("x");
  Argument results = Argument::List({});
  for (const Tensor& piece : pieces) {
    RETURN_IF_ERROR(SameDType(call, piece, pieces[0]));
    results.items.push_back(call.New(piece.dtype, shape));
  }
  call.Describe({"x"});
  return results;
}

}  // namespace

Outcome ExpandRule(Context& call) {
  const Tensor x = call.tensor("x");
  Shape target = call.sizes("shape");
  const int64_t added = std::ssize(target) - x.rank();
  for (int64_t axis = std::max<int64_t>(added, 0); axis < std::ssize(target); ++axis) {
    if (call.Equal(target[axis], -1)) target[axis] = x.shape[axis - added];
  }
  return ExpandTo(call, target);
}

// Exported programs also name the shape, as far as it was known to them.
Outcome ExpandAsRule(Context& call) {
  const Shape shape = call.tensor("y").shape;
  const Shape named = call.sizes("shape");
  if (!named.empty() && std::ranges::count(named, -1) == 0 && !call.Equal(named, shape))
    return NotSupported("two shapes that differ");
  return ExpandTo(call, shape);
}

Lowered LowerExpand(Site& site) { return Broadcast(site[0], site.ResultShape()); }

Outcome TileRule(Context& call) {
  Tensor x = call.tensor("x");
  Shape repeats = call.sizes("repeats");
  if (!AreAtLeast(call, repeats, 1)) return NotSupported("too few repeats");
  const size_t rank = std::max(repeats.size(), x.shape.size());
  repeats.insert(repeats.begin(), rank - repeats.size(), 1);
  x.shape.insert(x.shape.begin(), rank - x.shape.size(), 1);
  for (size_t axis = 0; axis < rank; ++axis) x.shape[axis] = x.shape[axis] * repeats[axis];
  call.Describe({"x"});
  return call.New(x.dtype, std::move(x.shape));
}

Lowered LowerTile(Site& site) {
  const Shape& shape = site.ResultShape();
  Shape sizes = site[0].shape();
  sizes.insert(sizes.begin(), shape.size() - sizes.size(), 1);
  Shape once;
  Shape repeated;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    once.insert(once.end(), {1, sizes[axis]});
    repeated.insert(repeated.end(), {shape[axis] / sizes[axis], sizes[axis]});
  }
  return Reshape(Broadcast(Reshape(site[0], once), repeated), shape);
}

Outcome RepeatEachRule(Context& call) {
  Tensor x = call.tensor("x");
  ASSIGN_OR_RETURN(const Ints axes, AxesOf(call, x));
  if (!call.Less(0, call.size("repeats")) || call.integer("total") != -1) {
    return NotSupported("such repeats");
  }
  x.shape[axes[0]] = x.shape[axes[0]] * call.size("repeats");
  call.Describe({"x"}, forms::Axis{.axis = axes[0]});
  return call.New(x.dtype, std::move(x.shape));
}

Lowered LowerRepeatEach(Site& site, const forms::Axis& form) {
  const int64_t axis = form.axis;
  Shape shape = site[0].shape();
  shape.insert(shape.begin() + axis + 1, 1);
  const Term once = Reshape(site[0], shape);
  shape[axis + 1] = site.ResultShape()[axis] / shape[axis];
  return Reshape(Broadcast(once, shape), site.ResultShape());
}

Outcome MeshGridRule(Context& call) {
  Shape shape;
  for (const Tensor& piece : call.tensors("x")) {
    if (piece.rank() > 1) return NotSupported("a tensor that is no vector");
    shape.push_back(ElementCount(piece.shape));
  }
  return SpreadEach(call, shape);
}

// Paddle gives each operand a gradient, so this is for those that need none.
Lowered LowerMeshGrid(Site& site) {
  const Shape& shape = site.ResultShape();
  if (site.gives_gradient()) return Refuse("it needs a gradient");
  Terms grids;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    Shape line(shape.size(), 1);
    line[axis] = shape[axis];
    grids.push_back(Broadcast(Reshape(site[axis], line), shape));
  }
  return grids;
}

Outcome BroadcastAllRule(Context& call) {
  Shape shape;
  for (const Tensor& piece : call.tensors("x")) {
    ASSIGN_OR_RETURN(shape, CommonShape(call, shape, piece.shape));
  }
  return SpreadEach(call, shape);
}

Lowered LowerBroadcastAll(Site& site) {
  if (site.gives_gradient()) return Refuse("it needs a gradient");
  Terms results;
  for (size_t i = 0; i < site.operands.size(); ++i)
    results.push_back(Broadcast(site[i], site.ResultShape()));
  return results;
}

}  // namespace sotd::ops
