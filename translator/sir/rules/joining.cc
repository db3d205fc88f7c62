// Ops that join, split, repeat or pad tensors. All but `unbind` copy.

#include <algorithm>

#include "translator/sir/rules/shapes.h"

namespace sotd::sir {
namespace {

constexpr int64_t kMostPieces = 4096;

Outcome Concat(Context& call) {
  const std::vector<Tensor> pieces = call.tensors("x");
  ASSIGN_OR_RETURN(const int64_t axis, Axis(call.integer("axis"), pieces[0].rank()));
  Shape shape = pieces[0].shape;
  Size total = 0;
  for (const Tensor& piece : pieces) {
    if (!SameDType(call, piece, pieces[0]).ok()) return WouldRaise("the dtypes differ");
    if (piece.rank() != pieces[0].rank()) return WouldRaise("the ranks differ");
    shape[axis] = piece.shape[axis];
    if (!call.Equal(piece.shape, shape)) return WouldRaise("the shapes differ");
    total = total + piece.shape[axis];
  }
  shape[axis] = total;
  call.Describe({"x"}, {{"axis", axis}});
  return call.New(pieces[0].dtype, std::move(shape));
}

absl::Status CheckAlike(Context& call, const std::vector<Tensor>& pieces) {
  for (const Tensor& piece : pieces) {
    RETURN_IF_ERROR(SameDType(call, piece, pieces[0]));
    if (!call.Equal(piece.shape, pieces[0].shape)) return WouldRaise("the shapes differ");
  }
  return absl::OkStatus();
}

Outcome Stack(Context& call) {
  const std::vector<Tensor> pieces = call.tensors("x");
  RETURN_IF_ERROR(CheckAlike(call, pieces));
  ASSIGN_OR_RETURN(const int64_t axis, Axis(call.integer("axis"), pieces[0].rank() + 1));
  Shape shape = pieces[0].shape;
  shape.insert(shape.begin() + axis, std::ssize(pieces));
  call.Describe({"x"}, {{"axis", axis}});
  return call.New(pieces[0].dtype, std::move(shape));
}

Outcome SumAll(Context& call) {
  const std::vector<Tensor> pieces = call.tensors("x");
  RETURN_IF_ERROR(CheckAlike(call, pieces));
  call.Describe({"x"});
  return call.New(pieces[0].dtype, pieces[0].shape);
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

Outcome MeshGrid(Context& call) {
  Shape shape;
  for (const Tensor& piece : call.tensors("x")) {
    if (piece.rank() > 1) return NotSupported("a tensor that is no vector");
    shape.push_back(ElementCount(piece.shape));
  }
  return SpreadEach(call, shape);
}

Outcome BroadcastAll(Context& call) {
  Shape shape;
  for (const Tensor& piece : call.tensors("x")) {
    ASSIGN_OR_RETURN(shape, Broadcast(call, shape, piece.shape));
  }
  return SpreadEach(call, shape);
}

Outcome Pieces(Context& call, Tensor x, int64_t axis, const Shape& sizes) {
  std::vector<Argument> pieces;
  for (const Size& size : sizes) {
    if (call.Less(size, 0)) return NotSupported("a negative size");
    if (call.Equal(size, 0)) call.Doubt();
    x.shape[axis] = size;
    pieces.push_back(call.New(x.dtype, x.shape));
  }
  call.Describe({"x"}, {{"axis", axis}});
  return Argument::List(std::move(pieces));
}

Outcome SplitEvenly(Context& call) {
  const Tensor x = call.tensor("x");
  ASSIGN_OR_RETURN(const int64_t axis, Axis(call.integer("axis"), x.rank()));
  const int64_t count = call.integer("count");
  if (call.integer("axis") < 0) return NotSupported("a negative axis");
  if (count < 1 || count > kMostPieces) return NotSupported("this number of pieces");
  const Size size = x.shape[axis] / count;
  if (!call.Equal(size * count, x.shape[axis])) return WouldRaise("the pieces would be uneven");
  return Pieces(call, x, axis, Shape(count, size));
}

Outcome Split(Context& call) {
  const Tensor x = call.tensor("x");
  ASSIGN_OR_RETURN(const int64_t axis, Axis(call.integer("axis"), x.rank()));
  Shape sizes = call.sizes("sections");
  Size rest = x.shape[axis];
  Size* open = nullptr;
  for (Size& size : sizes) {
    if (!call.Less(size, 0)) {
      rest = rest - size;
    } else if (open == nullptr && call.Equal(size, -1)) {
      open = &size;
    }
  }
  if (open != nullptr) {
    *open = rest;
  } else if (!call.Equal(rest, 0)) {
    return WouldRaise("the sections do not add up");
  }
  return Pieces(call, x, axis, sizes);
}

Outcome Unbind(Context& call) {
  Tensor x = call.tensor("x");
  ASSIGN_OR_RETURN(const int64_t axis, Axis(call.integer("axis"), x.rank()));
  const int64_t count = call.Fix(x.shape[axis]);
  if (count > kMostPieces) return NotSupported("this number of pieces");
  const bool copies = call.has("count");
  if (copies && call.integer("count") != count) return NotSupported("another count than the size");
  x.shape.erase(x.shape.begin() + axis);
  if (x.strides) x.strides->erase(x.strides->begin() + axis);
  std::vector<Argument> pieces;
  pieces.reserve(count);
  for (int64_t i = 0; i < count; ++i) {
    pieces.push_back(copies ? call.New(x.dtype, x.shape) : call.View(x, x.shape, x.strides));
  }
  call.Describe({"x"}, {{"axis", axis}});
  return Argument::List(std::move(pieces));
}

Outcome ExpandTo(Context& call, const Shape& target) {
  const Tensor x = call.tensor("x");
  ASSIGN_OR_RETURN(Shape shape, Broadcast(call, x.shape, target));
  if (!call.Equal(shape, target)) return WouldRaise("the tensor is larger than the shape");
  call.Describe({"x"});
  // Accelerators may answer with strides of zero.
  return call.on_cpu() ? call.New(x.dtype, std::move(shape)) : call.MayView(x, std::move(shape));
}

Outcome Expand(Context& call) {
  const Tensor x = call.tensor("x");
  Shape target = call.sizes("shape");
  const int64_t added = std::ssize(target) - x.rank();
  for (int64_t axis = std::max<int64_t>(added, 0); axis < std::ssize(target); ++axis) {
    if (call.Equal(target[axis], -1)) target[axis] = x.shape[axis - added];
  }
  return ExpandTo(call, target);
}

Outcome ExpandAs(Context& call) { return ExpandTo(call, call.tensor("y").shape); }

Outcome Tile(Context& call) {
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

Outcome Padded(Context& call, Tensor x, Shape before, Shape after, std::string_view mode) {
  for (int axis = 0; axis < x.rank(); ++axis) {
    x.shape[axis] = x.shape[axis] + before[axis] + after[axis];
  }
  call.Describe(
      {"x", "value"},
      {{"before", std::move(before)}, {"after", std::move(after)}, {"mode", std::string(mode)}});
  return call.New(x.dtype, std::move(x.shape));
}

// The widths come in pairs: before and after each axis.
Outcome Pad(Context& call) {
  Tensor x = call.tensor("x");
  const Shape widths = call.sizes("widths");
  if (x.rank() == 0 || std::ssize(widths) != 2 * x.rank() || !AreAtLeast(call, widths, 0)) {
    return NotSupported("such widths");
  }
  Shape before;
  Shape after;
  for (size_t i = 0; i < widths.size(); ++i) (i % 2 == 0 ? before : after).push_back(widths[i]);
  return Padded(call, std::move(x), std::move(before), std::move(after), "constant");
}

// Here the pairs start from the last of the three spatial axes.
Outcome PadVolumes(Context& call) {
  Tensor x = call.tensor("x");
  const Shape widths = call.sizes("widths");
  const std::string_view mode = call.text("mode");
  const std::string_view format = call.text("format");
  if (x.rank() != 5 || widths.size() != 6 || !AreAtLeast(call, widths, 0) ||
      (format != "NCDHW" && format != "NDHWC") ||
      (mode != "constant" && mode != "reflect" && mode != "replicate" && mode != "circular")) {
    return NotSupported("such a padding");
  }
  Shape before(x.rank());
  Shape after(x.rank());
  for (int side = 0; side < 3; ++side) {
    const int axis = (format == "NCDHW" ? 4 : 3) - side;
    before[axis] = widths[2 * side];
    after[axis] = widths[2 * side + 1];
    const Size& size = x.shape[axis];
    if (mode == "reflect" && !(call.Less(before[axis], size) && call.Less(after[axis], size))) {
      return WouldRaise("the padding is too wide to reflect");
    }
  }
  return Padded(call, std::move(x), std::move(before), std::move(after), mode);
}

}  // namespace

std::vector<Rule> JoiningRules() {
  return {
      {"concat", "Tensors x, int axis", Concat, kPlain, kEmptyToo},
      {"stack", "Tensors x, int axis", Stack, kPlain},
      {"add_n", "Tensors x", SumAll, kNumbers},
      {"meshgrid", "Tensors x", MeshGrid, kNumbers},
      {"broadcast_tensors", "Tensors x", BroadcastAll, kPlain},
      {"split", "Tensor x, sizes sections, int axis", Split, kPlain},
      {"split_with_num", "Tensor x, int count, int axis", SplitEvenly, kPlain, 0, "split"},
      {"unbind", "Tensor x, int axis", Unbind, kPlain},
      {"unstack", "Tensor x, int axis, int count", Unbind, kNumbers, 0, "unbind"},
      {"expand", "Tensor x, sizes shape", Expand, kPlain},
      {"expand_as", "Tensor x|input, Data y|other", ExpandAs, kPlain, 0, "expand"},
      {"tile", "Tensor x, sizes repeats", Tile, kPlain},
      {"pad", "Tensor x, sizes widths, number value", Pad, kNumbers},
      {"pad3d", "Tensor x, sizes widths, str mode, float value, str format", PadVolumes, kNumbers,
       0, "pad"},
  };
}

}  // namespace sotd::sir
