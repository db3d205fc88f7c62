#include "translator/compiler/primitives/terms.h"

#include <algorithm>
#include <utility>

namespace sotd::compiler {
namespace {

Term Apply(Node node, const std::vector<Term>& operands) {
  for (const Term operand : operands) node.operands.push_back(operand.id);
  return operands[0].builder->Add(std::move(node));
}

Term PointwiseWithNumbers(Primitive primitive, const std::vector<TermOrNumber>& operands) {
  Builder* builder = nullptr;
  for (const TermOrNumber& operand : operands) {
    if (const Term* term = std::get_if<Term>(&operand)) builder = term->builder;
  }
  std::vector<Term> terms;
  for (const TermOrNumber& operand : operands) {
    const double* number = std::get_if<double>(&operand);
    terms.push_back(number != nullptr ? builder->Constant(*number) : std::get<Term>(operand));
  }
  return Pointwise(primitive, terms);
}

Term Reduce(Primitive primitive, Term x, const Dims& axes) {
  const Shape shape = Collapsed(x.shape(), axes);
  return Apply({.primitive = primitive, .shape = shape, .axes = DifferingAxes(shape, x.shape())},
               {x});
}

}  // namespace

Term StopGradient(Term x) {
  return Apply({.primitive = Primitive::kWithGradient, .shape = x.shape()}, {x});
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
  return Apply({.primitive = Primitive::kTranspose, .shape = shape, .axes = permutation}, {x});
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
  Node node = {.primitive = Primitive::kSlice, .shape = x.shape(), .axes = {axis}, .start = start};
  node.shape[axis] = size;
  node.step = size == 1 ? 1 : step;
  return Apply(std::move(node), {x});
}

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
  return Apply({.primitive = Primitive::kConcat, .shape = shape, .axes = {axis}}, alike);
}

Term Pointwise(Primitive primitive, const std::vector<Term>& operands) {
  Shape shape;
  for (const Term operand : operands) shape = BroadcastShapes(shape, operand.shape());
  std::vector<Term> stretched = operands;
  for (Term& operand : stretched) operand = Broadcast(operand, shape);
  return Apply({.primitive = primitive, .shape = shape}, stretched);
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
  return Sum(x, axes) / x.builder->Constant(Scalar::Integer(CountOf(Permuted(x.shape(), axes))));
}

Term Max(Term x, const Dims& axes) { return Reduce(Primitive::kMax, x, axes); }

Term MatMul(Term left, Term right) {
  Shape shape = left.shape();
  right = Resized(right, right.rank() - 2, shape.back());
  shape.back() = right.shape().back();
  return Apply({.primitive = Primitive::kMatMul, .shape = shape}, {left, right});
}

Term Windowed(Primitive primitive, const std::vector<Term>& operands, const Window& window,
              const Shape& shape) {
  return Apply({.primitive = primitive, .shape = shape, .window = window}, operands);
}

}  // namespace sotd::compiler
