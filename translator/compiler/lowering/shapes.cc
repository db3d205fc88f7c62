// Ops that move or make data, and compute nothing.

#include "translator/compiler/lowering/site.h"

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

Results Full(Site& site) {
  if (site.op.form.operands[0].is_tensor()) return {};
  const bool is_bool = site.op.results[0].meta.dtype == sir::DType::kBool;
  return {Broadcast(is_bool ? IfEqual(site[0], 0.0, 0.0, 1.0) : site[0], site.ResultShape())};
}

Results Index(Site& site) {
  Term x = site[0];
  int64_t axis = 0;
  for (const sir::AxisIndex& entry : site.op.form.index) {
    if (entry.kind == sir::AxisIndex::Kind::kInsert) continue;
    if (entry.step < 1) return {};
    const Size size = entry.kind == sir::AxisIndex::Kind::kDrop ? 1 : entry.size;
    x = Slice(x, axis++, entry.start, size, entry.step);
  }
  return {Reshape(x, site.ResultShape())};
}

Results Tile(Site& site) {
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

Results ConcatOp(Site& site) {
  std::vector<Term> parts;
  for (size_t i = 0; i < site.operands.size(); ++i) parts.push_back(site[i]);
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
      {"reshape", ReshapeOp},
      {"transpose", TransposeOp},
      {"index", Index},
      {"expand", Expand},
      {"tile", Tile},
      {"concat", ConcatOp},
      {"stack", Stack},
      {"split", Split},
      {"unbind", Split},
      {"full", Full},
      {"set_stop_gradient", SetStopGradient},
  };
}

}  // namespace sotd::compiler
