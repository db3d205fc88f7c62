#include "translator/compiler/ir/simplify.h"

#include <algorithm>
#include <cmath>

#include "translator/compiler/ir/terms.h"

namespace sotd::compiler {
namespace {

bool IsNumber(Term term, double value) {
  return term.Is(Primitive::kConstant) && term.node().as<Scalar>().value() == value;
}

// The sizes that are not 1.
Shape Squeezed(Shape shape) {
  std::erase(shape, 1);
  return shape;
}

// A reshape that only adds and removes axes of size 1 can come before a broadcast.
Term ReshapeBeforeBroadcast(Term broadcast, const Shape& shape) {
  const Term source = broadcast.operand(0);
  Shape source_shape = shape;
  size_t axis = 0;
  for (Size& size : source_shape) {
    if (size == 1) continue;
    while (broadcast.shape()[axis] == 1) ++axis;
    size = source.shape()[axis++];
  }
  return Broadcast(Reshape(source, source_shape), shape);
}

std::optional<Term> SimplifyView(const Node& node, Term x) {
  if (x.Is(Primitive::kConstant))
    return x.builder->Constant(x.node().as<Scalar>(), x.dtype(), node.shape);
  if (node.primitive == Primitive::kTranspose) {
    const Dims& axes = node.as<Permutation>().axes;
    if (std::ranges::is_sorted(axes)) return x;
    if (!x.Is(Primitive::kTranspose)) return std::nullopt;
    return Transpose(x.operand(0), Permuted(x.node().as<Permutation>().axes, axes));
  }
  const bool flips = node.primitive == Primitive::kSlice && node.as<SliceRange>().step < 0;
  if (node.shape == x.shape() && !flips) return x;
  if (node.primitive == Primitive::kBroadcast && x.Is(Primitive::kBroadcast)) {
    return Broadcast(x.operand(0), node.shape);
  }
  if (node.primitive != Primitive::kReshape) return std::nullopt;
  if (x.Is(Primitive::kReshape)) return Reshape(x.operand(0), node.shape);
  if (x.Is(Primitive::kBroadcast) && Squeezed(x.shape()) == Squeezed(node.shape)) {
    return ReshapeBeforeBroadcast(x, node.shape);
  }
  return std::nullopt;
}

// Computes on the operands before they are broadcast, if that is less work.
std::optional<Term> ComputeBeforeBroadcast(const Node& node, std::vector<Term> operands) {
  Shape shape(node.shape.size(), 1);
  for (Term& operand : operands) {
    if (operand.Is(Primitive::kConstant)) {
      operand = operand.builder->Constant(operand.node().as<Scalar>(), operand.dtype());
    } else if (operand.Is(Primitive::kBroadcast)) {
      operand = operand.operand(0);
    }
    shape = BroadcastShapes(shape, operand.shape());
  }
  if (shape == node.shape) return std::nullopt;
  return Broadcast(Pointwise(node.primitive, operands), node.shape);
}

std::optional<Term> ConvertConstant(const Node& node, Term x) {
  constexpr double kLargest = 0x1p62;
  const Scalar& scalar = x.node().as<Scalar>();
  if (node.primitive == Primitive::kToFloat)
    return x.builder->Constant(scalar, node.dtype, node.shape);
  const std::optional<double> value = scalar.value();
  if (node.primitive != Primitive::kToInteger || !value || !(std::abs(*value) < kLargest)) {
    return std::nullopt;
  }
  const auto held = static_cast<float>(*value);  // A constant keeps its number unrounded.
  return x.builder->Constant(Scalar::Integer(static_cast<int64_t>(held)), node.dtype, node.shape);
}

std::optional<Term> SimplifyPointwise(const Node& node, const std::vector<Term>& x) {
  if (x[0].Is(Primitive::kConstant)) {
    if (const std::optional<Term> converted = ConvertConstant(node, x[0])) return converted;
  }
  const bool multiplies = node.primitive == Primitive::kMultiply;
  if (multiplies && IsNumber(x[0], 1)) return x[1];
  if ((multiplies || node.primitive == Primitive::kDivide) && IsNumber(x[1], 1)) return x[0];
  // Only the negative zero leaves the sign of every zero alone.
  if (node.primitive == Primitive::kAdd && IsNumber(x[1], 0) &&
      (sir::IsInteger(node.dtype) || std::signbit(x[1].node().as<Scalar>().value().value_or(0)))) {
    return x[0];
  }
  // A choice by the outcome of a comparison makes that comparison itself.
  if (node.primitive == Primitive::kIfEqual && IsNumber(x[1], 0) &&
      IsChoice(x[0].node().primitive) && IsNumber(x[0].operand(2), 1) &&
      IsNumber(x[0].operand(3), 0)) {
    return Pointwise(x[0].node().primitive, {x[0].operand(0), x[0].operand(1), x[3], x[2]});
  }
  return ComputeBeforeBroadcast(node, x);
}

}  // namespace

std::optional<Term> Simplify(Builder& builder, const Node& node) {
  std::vector<Term> x;
  for (const NodeId operand : node.operands) x.push_back({&builder, operand});
  if (IsView(node.primitive)) return SimplifyView(node, x[0]);
  if (IsPointwise(node.primitive)) return SimplifyPointwise(node, x);
  if (node.primitive == Primitive::kConcat && x.size() == 1) return x[0];
  return std::nullopt;
}

}  // namespace sotd::compiler
