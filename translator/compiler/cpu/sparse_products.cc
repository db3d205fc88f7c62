#include "translator/compiler/cpu/sparse_products.h"

#include <vector>

#include "translator/compiler/ir/terms.h"

namespace sotd::compiler {
namespace {

bool GathersAlong(Term x, int64_t axis) {
  return x.Is(Primitive::kGather) && x.node().as<Axis>().axis == axis;
}

std::optional<Term> AsPropagation(Builder& builder, Node scatter) {
  const int64_t axis = scatter.as<Axis>().axis;
  Term rows = {&builder, scatter.operands[0]};
  std::optional<Term> weights;
  if (rows.Is(Primitive::kMultiply)) {
    const size_t side = GathersAlong(rows.operand(0), axis) ? 0 : 1;
    weights = rows.operand(1 - side);
    rows = rows.operand(side);
  }
  // A constant would have to be stored for each edge.
  if (!GathersAlong(rows, axis) || (weights && weights->Is(Primitive::kConstant))) {
    return std::nullopt;
  }
  scatter.primitive = Primitive::kPropagate;
  scatter.operands = {rows.operand(0).id, rows.operand(1).id, scatter.operands[1]};
  if (weights) scatter.operands.push_back(weights->id);
  return builder.Add(std::move(scatter));
}

// Whether it takes whole rows, which lie along the last axis.
bool GathersRows(Term x) {
  return GathersAlong(x, 0) && x.operand(1).Is(Primitive::kBroadcast) &&
         x.operand(1).operand(0).shape().back() == 1;
}

std::optional<Term> AsGatheredDot(Builder& builder, const Node& sum) {
  const Term terms = {&builder, sum.operands[0]};
  if (!terms.Is(Primitive::kMultiply) || terms.rank() < 2 ||
      sum.as<ReducedAxes>().axes != Dims{terms.rank() - 1} || !GathersRows(terms.operand(0)) ||
      !GathersRows(terms.operand(1))) {
    return std::nullopt;
  }
  std::vector<NodeId> operands = terms.operand(0).node().operands;
  for (const NodeId operand : terms.operand(1).node().operands) operands.push_back(operand);
  return builder.Add({.primitive = Primitive::kGatheredDot,
                      .operands = std::move(operands),
                      .shape = sum.shape,
                      .dtype = sum.dtype,
                      .attribute = Axis{0}});
}

}  // namespace

std::optional<Term> AsSparseProduct(Builder& builder, const Node& node) {
  if (!sir::IsFloat(node.dtype)) return std::nullopt;
  if (node.primitive == Primitive::kScatterAdd) return AsPropagation(builder, node);
  if (node.primitive == Primitive::kSum) return AsGatheredDot(builder, node);
  return std::nullopt;
}

}  // namespace sotd::compiler
