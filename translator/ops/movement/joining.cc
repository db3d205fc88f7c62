// Ops that join or split tensors. All but `unbind` copy.

#include "translator/ops/family.h"

namespace sotd::ops {
namespace {

constexpr int64_t kMostPieces = 4096;

Outcome Pieces(Context& call, Tensor x, int64_t axis, const Shape& sizes) {
  std::vector<Argument> pieces;
  for (const Size& size : sizes) {
    if (call.Less(size, 0)) return NotSupported("a negative size");
    if (call.Equal(size, 0)) call.Doubt();
    x.shape[axis] = size;
    pieces.push_back(call.New(x.dtype, x.shape));
  }
  call.Describe({"x"}, forms::Axis{.axis = axis});
  return Argument::List(std::move(pieces));
}

}  // namespace

Outcome ConcatRule(Context& call) {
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
  // One of such pieces is often empty, and code that rests on its size would not be compiled.
  const auto is_learned = [&](const Tensor& piece) {
    return call.builder().IsLearned(piece.shape[axis]);
  };
  if (std::ranges::count_if(pieces, is_learned) > 2) {
    ASSIGN_OR_RETURN(shape[axis], call.Learn());
    call.LeaveToPaddle("the sizes of its pieces depend on data");
  } else {
    call.Describe({"x"}, forms::Axis{.axis = axis});
  }
  return call.New(pieces[0].dtype, std::move(shape));
}

Lowered LowerConcat(Site& site, const forms::Axis& form) {
  std::vector<Term> parts;
  for (size_t i = 0; i < site.operands.size(); ++i) {
    if (site.operands[i]) parts.push_back(site.AsResult(i));
  }
  return Concat(parts, form.axis);
}

Outcome StackRule(Context& call) {
  const std::vector<Tensor> pieces = call.tensors("x");
  RETURN_IF_ERROR(CheckAlike(call, pieces));
  ASSIGN_OR_RETURN(const int64_t axis, Axis(call.integer("axis"), pieces[0].rank() + 1));
  Shape shape = pieces[0].shape;
  shape.insert(shape.begin() + axis, std::ssize(pieces));
  call.Describe({"x"}, forms::Axis{.axis = axis});
  return call.New(pieces[0].dtype, std::move(shape));
}

Lowered LowerStack(Site& site, const forms::Axis& form) {
  const Shape shape = Collapsed(site.ResultShape(), {form.axis});
  for (size_t i = 0; i < site.operands.size(); ++i) site.operands[i] = Reshape(site[i], shape);
  return LowerConcat(site, form);
}

Outcome SplitRule(Context& call) {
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

Outcome SplitEvenlyRule(Context& call) {
  const Tensor x = call.tensor("x");
  ASSIGN_OR_RETURN(const int64_t axis, Axis(call.integer("axis"), x.rank()));
  const int64_t count = call.integer("count");
  if (call.integer("axis") < 0) return NotSupported("a negative axis");
  if (count < 1 || count > kMostPieces) return NotSupported("this number of pieces");
  const Size size = x.shape[axis] / count;
  if (!call.Equal(size * count, x.shape[axis])) return WouldRaise("the pieces would be uneven");
  return Pieces(call, x, axis, Shape(count, size));
}

Outcome UnbindRule(Context& call) {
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
  call.Describe({"x"}, forms::Axis{.axis = axis});
  return Argument::List(std::move(pieces));
}

// Also unbind, whose results lack the axis.
Lowered LowerSplit(Site& site, const forms::Axis& form) {
  const int64_t axis = form.axis;
  Terms parts;
  Size start = 0;
  for (size_t i = 0; i < site.op.results.size(); ++i) {
    const Shape& shape = site.ResultShape(i);
    if (CountOf(shape) == 0) return Refuse("a piece is empty");
    const Size size = std::ssize(shape) == site[0].rank() ? shape[axis] : 1;
    parts.push_back(Reshape(Slice(site[0], axis, start, size), shape));
    start = start + size;
  }
  return parts;
}

}  // namespace sotd::ops
