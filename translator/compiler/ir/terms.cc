#include "translator/compiler/ir/terms.h"

#include <algorithm>
#include <cmath>
#include <span>
#include <utility>

namespace sotd::compiler {
namespace {

// The node has the type of its first operand, unless one is given.
Term Apply(Node node, const std::vector<Term>& operands,
           std::optional<DType> dtype = std::nullopt) {
  node.dtype = dtype.value_or(operands[0].dtype());
  for (const Term operand : operands) node.operands.push_back(operand.id);
  return operands[0].builder->Add(std::move(node));
}

// The operands that have the type of the one at `index`: those of a choice come in two pairs.
template <typename Operand>
std::span<const Operand> PeersOf(const std::vector<Operand>& operands, size_t index) {
  return std::span(operands).subspan(index / 2 * 2, std::min<size_t>(operands.size(), 2));
}

bool IsInteger(const TermOrNumber& operand) {
  const Term* term = std::get_if<Term>(&operand);
  return term != nullptr && term->dtype() == DType::kInt64;
}

Term PointwiseWithNumbers(Primitive primitive, const std::vector<TermOrNumber>& operands) {
  constexpr double kLargestExact = 0x1p53;
  Builder* builder = nullptr;
  for (const TermOrNumber& operand : operands) {
    if (const Term* term = std::get_if<Term>(&operand)) builder = term->builder;
  }
  const auto is_double = [](const TermOrNumber& operand) {
    const Term* term = std::get_if<Term>(&operand);
    return term != nullptr && term->dtype() == DType::kFloat64;
  };
  const Precision precision(
      *builder, std::ranges::any_of(operands, is_double) ? DType::kFloat64 : builder->precision());
  std::vector<Term> terms;
  for (const TermOrNumber& operand : operands) {
    const double* number = std::get_if<double>(&operand);
    if (number == nullptr) {
      terms.push_back(std::get<Term>(operand));
    } else if (*number == std::trunc(*number) && std::abs(*number) < kLargestExact &&
               std::ranges::any_of(PeersOf(operands, terms.size()), IsInteger)) {
      terms.push_back(builder->Integer(static_cast<int64_t>(*number)));
    } else {
      terms.push_back(builder->Constant(*number));
    }
  }
  return Pointwise(primitive, terms);
}

Term Reduce(Primitive primitive, Term x, const Dims& axes) {
  if (axes.empty()) return x;
  const Shape shape = Collapsed(x.shape(), axes);
  return Apply({.primitive = primitive,
                .shape = shape,
                .attribute = ReducedAxes{DifferingAxes(shape, x.shape())}},
               {x});
}

Term Scattered(Primitive primitive, Term values, Term indices, int64_t axis, const Size& size) {
  Shape shape = values.shape();
  shape[axis] = size;
  return Apply({.primitive = primitive, .shape = shape, .attribute = Axis{axis}},
               {values, Broadcast(indices, values.shape())});
}

}  // namespace

Term StopGradient(Term x) {
  return Apply({.primitive = Primitive::kStopGradient, .shape = x.shape(), .attribute = Mark{}},
               {x});
}

Term WithExtraGradient(Term y, Term source, GradientRule rule) {
  const Term nothing = y.builder->Constant(-0.0, y.shape());
  return y + y.builder->WithGradient(nothing, source, std::move(rule));
}

Term Resized(Term x, int64_t axis, const Size& size) {
  if (x.shape()[axis] == size) return x;
  x.builder->RequireEqual(x.shape()[axis], size);
  return Slice(x, axis, 0, size);
}

Term Broadcast(Term x, const Shape& shape) {
  if (x.shape() == shape) return x;
  Shape aligned = x.shape();
  aligned.insert(aligned.begin(), shape.size() - aligned.size(), 1);
  x = Reshape(x, aligned);
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    if (aligned[axis] != 1) x = Resized(x, axis, shape[axis]);
  }
  return Apply({.primitive = Primitive::kBroadcast, .shape = shape}, {x});
}

Term Transpose(Term x, const Dims& permutation) {
  const Shape shape = Permuted(x.shape(), permutation);
  return Apply(
      {.primitive = Primitive::kTranspose, .shape = shape, .attribute = Permutation{permutation}},
      {x});
}

Term SwapLastAxes(Term x) {
  Dims permutation = AxesBetween(0, x.rank());
  std::swap(permutation[x.rank() - 1], permutation[x.rank() - 2]);
  return Transpose(x, permutation);
}

Term Reshape(Term x, const Shape& shape) {
  return Apply({.primitive = Primitive::kReshape, .shape = shape}, {x});
}

Term Slice(Term x, int64_t axis, const Size& start, const Size& size, int64_t step) {
  Shape shape = x.shape();
  shape[axis] = size;
  const SliceRange range = {axis, start, size == 1 ? 1 : step};
  return Apply({.primitive = Primitive::kSlice, .shape = shape, .attribute = range}, {x});
}

Term Flip(Term x, int64_t axis) { return Slice(x, axis, x.shape()[axis] - 1, x.shape()[axis], -1); }

Term Concat(const std::vector<Term>& parts, int64_t axis) {
  Shape shape = parts[0].shape();
  shape[axis] = 0;
  std::vector<Term> alike = parts;
  for (Term& part : alike) {
    shape[axis] = shape[axis] + part.shape()[axis];
    for (const int64_t other : DifferingAxes(shape, part.shape())) {
      if (other != axis) part = Resized(part, other, shape[other]);
    }
  }
  return Apply({.primitive = Primitive::kConcat, .shape = shape, .attribute = Axis{axis}}, alike);
}

Term PaddedWithValue(Term x, int64_t axis, const Size& before, const Size& after, Term value) {
  const auto border = [&](const Size& width) {
    Shape shape = x.shape();
    shape[axis] = width;
    return Broadcast(value, shape);
  };
  std::vector<Term> parts = {x};
  if (before != 0) parts.insert(parts.begin(), border(before));
  if (after != 0) parts.push_back(border(after));
  return Concat(parts, axis);
}

Term Converted(Term x, DType dtype) {
  if (x.dtype() == dtype) return x;
  const Primitive primitive = sir::IsFloat(dtype) ? Primitive::kToFloat : Primitive::kToInteger;
  return Apply({.primitive = primitive, .shape = x.shape()}, {x}, dtype);
}

Term Pointwise(Primitive primitive, const std::vector<Term>& operands) {
  Shape shape;
  for (const Term operand : operands) shape = BroadcastShapes(shape, operand.shape());
  std::vector<Term> alike;
  for (const Term operand : operands) {
    const std::span peers = PeersOf(operands, alike.size());
    DType dtype = operand.builder->precision();
    if (std::ranges::count(peers, DType::kFloat64, &Term::dtype) != 0) dtype = DType::kFloat64;
    if (!NeedsFloats(primitive) && std::ranges::all_of(peers, IsInteger)) dtype = DType::kInt64;
    alike.push_back(Broadcast(Converted(operand, dtype), shape));
  }
  return Apply({.primitive = primitive, .shape = shape}, alike, alike.back().dtype());
}

Term Floor(Term x) {
  const Term nearest = Round(x);
  return IfLess(x, nearest, nearest - 1.0, nearest);
}

Term operator+(TermOrNumber a, TermOrNumber b) {
  return PointwiseWithNumbers(Primitive::kAdd, {a, b});
}

Term operator-(TermOrNumber a, TermOrNumber b) {
  return PointwiseWithNumbers(Primitive::kSubtract, {a, b});
}

Term operator*(TermOrNumber a, TermOrNumber b) {
  return PointwiseWithNumbers(Primitive::kMultiply, {a, b});
}

Term operator/(TermOrNumber a, TermOrNumber b) {
  return PointwiseWithNumbers(Primitive::kDivide, {a, b});
}

Term IfLess(TermOrNumber a, TermOrNumber b, TermOrNumber then, TermOrNumber otherwise) {
  return PointwiseWithNumbers(Primitive::kIfLess, {a, b, then, otherwise});
}

Term IfLessEqual(TermOrNumber a, TermOrNumber b, TermOrNumber then, TermOrNumber otherwise) {
  return PointwiseWithNumbers(Primitive::kIfLessEqual, {a, b, then, otherwise});
}

Term IfEqual(TermOrNumber a, TermOrNumber b, TermOrNumber then, TermOrNumber otherwise) {
  return PointwiseWithNumbers(Primitive::kIfEqual, {a, b, then, otherwise});
}

Term Sum(Term x, const Dims& axes) { return Reduce(Primitive::kSum, x, axes); }

Term Mean(Term x, const Dims& axes) {
  return Sum(x, axes) / x.builder->Integer(CountOf(Permuted(x.shape(), axes)));
}

Term Max(Term x, const Dims& axes) { return Reduce(Primitive::kMax, x, axes); }

Term CumulativeSum(Term x, int64_t axis) {
  if (x.shape()[axis] == 1) return x;
  return Apply(
      {.primitive = Primitive::kCumulativeSum, .shape = x.shape(), .attribute = Axis{axis}}, {x});
}

Term CumulativeProduct(Term x, int64_t axis) {
  if (x.shape()[axis] == 1) return x;
  return Apply(
      {.primitive = Primitive::kCumulativeProduct, .shape = x.shape(), .attribute = Axis{axis}},
      {x});
}

Term Order(Term x, int64_t axis, const Size& count, bool descending, Ordering ordering) {
  Shape shape = x.shape();
  shape[axis] = count;
  const SortOrder order = {axis, descending, ordering};
  return Apply({.primitive = Primitive::kOrder, .shape = shape, .attribute = order}, {x},
               DType::kInt64);
}

Term NonzeroPositions(Term x, const Size& count) {
  const Size size = CountOf(x.shape());
  const Term positions =
      Apply({.primitive = Primitive::kNonzero, .shape = {count}, .attribute = Axis{0}},
            {Reshape(x, {size})}, DType::kInt64);
  return CheckedIndices(positions, size, /*may_be_negative=*/false);
}

Term Positions(Builder& builder, const Shape& shape, int64_t axis) {
  Shape line(shape.size(), 1);
  line[axis] = shape[axis];
  if (shape[axis] == 1) return Broadcast(builder.Integer(0), line);
  return Reshape(
      builder.Add({.primitive = Primitive::kIota, .shape = {shape[axis]}, .dtype = DType::kInt64}),
      line);
}

Term CheckedIndices(Term indices, const Size& size, bool may_be_negative) {
  return Apply({.primitive = Primitive::kCheckIndex,
                .shape = indices.shape(),
                .attribute = IndexBound{size, may_be_negative}},
               {indices});
}

Term FirstEqual(Term indices) {
  return Apply({.primitive = Primitive::kFirstEqual, .shape = indices.shape()}, {indices});
}

Term Gather(Term table, Term indices, int64_t axis) {
  const Shape shape = BroadcastShapes(Collapsed(table.shape(), {axis}), indices.shape());
  Shape whole = shape;
  whole[axis] = table.shape()[axis];
  return Apply({.primitive = Primitive::kGather, .shape = shape, .attribute = Axis{axis}},
               {Broadcast(table, whole), Broadcast(indices, shape)});
}

Term ScatterAdd(Term values, Term indices, int64_t axis, const Size& size) {
  return Scattered(Primitive::kScatterAdd, values, indices, axis, size);
}

Term Scatter(Term values, Term indices, int64_t axis, const Size& size) {
  return Scattered(Primitive::kScatter, values, indices, axis, size);
}

Term ScatterMax(Term values, Term indices, int64_t axis, const Size& size) {
  return Scattered(Primitive::kScatterMax, values, indices, axis, size);
}

Term PlaceRows(Term values, Term indices, const Size& size) {
  return Scattered(Primitive::kPlaceRows, values, indices, 0, size);
}

Term MatMul(Term left, Term right) {
  Shape shape = left.shape();
  right = Resized(right, right.rank() - 2, shape.back());
  shape.back() = right.shape().back();
  return Apply({.primitive = Primitive::kMatMul, .shape = shape}, {left, right}, left.dtype());
}

Term Recurrent(Primitive primitive, Cell cell, const std::vector<Term>& operands,
               const Shape& shape) {
  return StopGradient(Apply({.primitive = primitive, .shape = shape, .attribute = cell}, operands));
}

Term Trellis(Term scores, Term skips) {
  return Apply({.primitive = Primitive::kTrellis, .shape = scores.shape()}, {scores, skips});
}

Term Pooled(Primitive primitive, Term image, Term windows, const Shape& shape) {
  return Apply({.primitive = primitive, .shape = shape}, {image, windows});
}

Term Windowed(Primitive primitive, const std::vector<Term>& operands, const Window& window,
              const Shape& shape) {
  return Apply({.primitive = primitive, .shape = shape, .attribute = window}, operands);
}

}  // namespace sotd::compiler
