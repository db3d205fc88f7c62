#include "translator/compiler/ir/simplify.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "translator/compiler/ir/terms.h"

namespace sotd::compiler {
namespace {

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
  Node smaller = {.primitive = node.primitive, .shape = shape, .dtype = node.dtype};
  for (const Term operand : operands) smaller.operands.push_back(Broadcast(operand, shape).id);
  return Broadcast(operands[0].builder->Add(std::move(smaller)), node.shape);
}

std::optional<Term> ConvertConstant(const Node& node, Term x) {
  constexpr double kLargest = 0x1p62;
  const Scalar& scalar = x.node().as<Scalar>();
  std::optional<double> value = scalar.value();
  // A constant keeps its number unrounded.
  if (value && x.dtype() == DType::kFloat32) value = static_cast<float>(*value);
  if (node.primitive == Primitive::kToFloat) {
    if (x.dtype() != DType::kFloat32) return x.builder->Constant(scalar, node.dtype, node.shape);
    if (value) return x.builder->Constant(Scalar::Real(*value), node.dtype, node.shape);
  }
  if (node.primitive != Primitive::kToInteger || !value || !(std::abs(*value) < kLargest)) {
    return std::nullopt;
  }
  return x.builder->Constant(Scalar::Integer(static_cast<int64_t>(*value)), node.dtype, node.shape);
}

std::optional<Term> SimplifyPointwise(const Node& node, const std::vector<Term>& x) {
  if (x[0].Is(Primitive::kConstant)) {
    if (const std::optional<Term> converted = ConvertConstant(node, x[0])) return converted;
  }
  // A mask can be made in either precision.
  if (node.primitive == Primitive::kToFloat && IsChoice(x[0].node().primitive) &&
      IsNumber(x[0].operand(2), 1) && IsNumber(x[0].operand(3), 0) && sir::IsFloat(x[0].dtype())) {
    Node mask = x[0].node();
    mask.dtype = node.dtype;
    for (const size_t i : {2, 3}) mask.operands[i] = Converted(x[0].operand(i), node.dtype).id;
    return x[0].builder->Add(std::move(mask));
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
    Node choice = node;
    choice.primitive = x[0].node().primitive;
    choice.operands = {x[0].operand(0).id, x[0].operand(1).id, x[3].id, x[2].id};
    return x[0].builder->Add(std::move(choice));
  }
  return ComputeBeforeBroadcast(node, x);
}

}  // namespace

bool IsNumber(Term term, double value) {
  return term.Is(Primitive::kConstant) && term.node().as<Scalar>().value() == value;
}

Term PartOfConcat(Term x) {
  if (!x.Is(Primitive::kSlice) || !x.operand(0).Is(Primitive::kConcat)) return x;
  const Term whole = x.operand(0);
  const auto& [axis, start, step] = x.node().as<SliceRange>();
  if (axis != whole.node().as<Axis>().axis || step != 1) return x;
  Size offset = start;
  for (size_t i = 0; i < whole.node().operands.size(); ++i) {
    const Size& size = whole.operand(i).shape()[axis];
    const Size rest = size - offset - x.shape()[axis];
    if (offset.is_constant() && offset.hint() >= 0 && rest.is_constant() && rest.hint() >= 0)
      return Slice(whole.operand(i), axis, offset, x.shape()[axis]);
    offset = offset - size;
  }
  return x;
}

std::optional<Term> Simplify(Builder& builder, const Node& node) {
  std::vector<Term> x;
  for (const NodeId operand : node.operands) x.push_back({&builder, operand});
  if (IsView(node.primitive)) return SimplifyView(node, x[0]);
  if (IsPointwise(node.primitive)) return SimplifyPointwise(node, x);
  if (node.primitive == Primitive::kConcat && x.size() == 1) return x[0];
  return std::nullopt;
}

}  // namespace sotd::compiler
