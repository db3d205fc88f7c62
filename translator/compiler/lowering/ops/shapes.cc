// Ops that move data, and compute nothing.

#include "translator/compiler/lowering/ops/families.h"

namespace sotd::compiler {
namespace {

Results Same(Site& site) { return {site[0]}; }
Results ReshapeOp(Site& site) { return {Reshape(site[0], site.ResultShape())}; }
Results TransposeOp(Site& site) { return {Transpose(site[0], site.Ints("perm"))}; }
Results Expand(Site& site) { return {Broadcast(site[0], site.ResultShape())}; }

// Paddle's Python often sets the flag to what it is.
Results SetStopGradient(Site& site) {
  const std::optional<sir::TensorMeta>& before = site.op.form.operands[0].meta;
  if (!before || before->stop_gradient != site.Flag("value")) return {};
  return {site[0]};
}

Results TileOp(Site& site) {
  const Shape& shape = site.ResultShape();
  Shape sizes = site[0].shape();
  sizes.insert(sizes.begin(), shape.size() - sizes.size(), 1);
  Shape once;
  Shape repeated;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    once.insert(once.end(), {1, sizes[axis]});
    repeated.insert(repeated.end(), {shape[axis] / sizes[axis], sizes[axis]});
  }
  return {Reshape(Broadcast(Reshape(site[0], once), repeated), shape)};
}

Results RepeatEach(Site& site) {
  const int64_t axis = site.Int("axis");
  Shape shape = site[0].shape();
  shape.insert(shape.begin() + axis + 1, 1);
  const Term once = Reshape(site[0], shape);
  shape[axis + 1] = site.ResultShape()[axis] / shape[axis];
  return {Reshape(Broadcast(once, shape), site.ResultShape())};
}

Results FlipOp(Site& site) {
  Term x = site[0];
  const Dims axes = site.Ints("axes");
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    if (Contains(axes, axis)) x = Flip(x, axis);
  }
  return {x};
}

Results Roll(Site& site) {
  const Shape shifts = site.Sizes("shifts");
  const Dims axes = site.Ints("axes");
  Term x = axes.empty() ? Reshape(site[0], {CountOf(site[0].shape())}) : site[0];
  for (size_t i = 0; i < shifts.size(); ++i) {
    const int64_t axis = axes.empty() ? 0 : axes[i];
    const Size moved = shifts[i] % x.shape()[axis];
    const Size rest = x.shape()[axis] - moved;
    if (moved != 0) x = Concat({Slice(x, axis, rest, moved), Slice(x, axis, 0, rest)}, axis);
  }
  return {Reshape(x, site.ResultShape())};
}

// Paddle gives each operand a gradient, so this is for those that need none.
Results MeshGrid(Site& site) {
  const Shape& shape = site.ResultShape();
  if (site.gives_gradient()) return {};
  Results grids;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    Shape line(shape.size(), 1);
    line[axis] = shape[axis];
    grids.push_back(Broadcast(Reshape(site[axis], line), shape));
  }
  return grids;
}

Results ConcatOp(Site& site) {
  std::vector<Term> parts;
  for (size_t i = 0; i < site.operands.size(); ++i) {
    if (site.operands[i]) parts.push_back(site.AsResult(i));
  }
  return {Concat(parts, site.Int("axis"))};
}

Results Stack(Site& site) {
  const Shape shape = Collapsed(site.ResultShape(), {site.Int("axis")});
  for (size_t i = 0; i < site.operands.size(); ++i) site.operands[i] = Reshape(site[i], shape);
  return ConcatOp(site);
}

// Also unbind, whose results lack the axis.
Results Split(Site& site) {
  const int64_t axis = site.Int("axis");
  Results parts;
  Size start = 0;
  for (size_t i = 0; i < site.op.results.size(); ++i) {
    const Shape& shape = site.ResultShape(i);
    if (CountOf(shape) == 0) return {};
    const Size size = std::ssize(shape) == site[0].rank() ? shape[axis] : 1;
    parts.push_back(Reshape(Slice(site[0], axis, start, size), shape));
    start = start + size;
  }
  return parts;
}

}  // namespace

Lowerings ShapeLowerings() {
  return {
      {"identity", Same},
      {"copy", Same},
      {"detach", Same},
      {"contiguous", Same},
      {"set_stop_gradient", SetStopGradient},
      {"reshape", ReshapeOp},
      {"transpose", TransposeOp},
      {"expand", Expand},
      {"tile", TileOp},
      {"repeat_interleave", RepeatEach},
      {"flip", FlipOp},
      {"roll", Roll},
      {"meshgrid", MeshGrid},
      {"concat", ConcatOp},
      {"stack", Stack},
      {"split", Split},
      {"unbind", Split},
  };
}

}  // namespace sotd::compiler
