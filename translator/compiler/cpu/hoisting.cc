#include "translator/compiler/cpu/hoisting.h"

#include <map>
#include <tuple>
#include <utility>

#include "translator/compiler/cpu/convolutions.h"
#include "translator/compiler/cpu/layout.h"
#include "translator/compiler/cpu/microkernels.h"
#include "translator/compiler/cpu/products.h"
#include "translator/compiler/cpu/tuning.h"
#include "translator/compiler/ir/builder.h"

namespace sotd::compiler {
namespace {

class Hoister {
 public:
  Hoister(const Graph& graph, const FrozenInputs& frozen, int64_t first_index, const Target& target)
      : graph_(graph),
        dependences_(DependencesOf(graph, frozen)),
        first_index_(first_index),
        target_(target) {}

  std::pair<Graph, std::vector<HoistedConstant>> Run() && {
    std::vector<NodeId> outputs;
    for (NodeId id = 0; id < graph_.size(); ++id) {
      Node node = graph_[id];
      if (dependences_[id] != Dependence::kOnFrozenInputs) {
        for (size_t i = 0; i < node.operands.size(); ++i) node.operands[i] = Operand(graph_[id], i);
        new_ids_[id] = builder_.Add(std::move(node)).id;
      }
    }
    for (const NodeId id : graph_.outputs) outputs.push_back(Value(id));
    return {builder_.Finish(outputs), std::move(constants_)};
  }

 private:
  NodeId Operand(const Node& user, size_t index) {
    const NodeId id = user.operands[index];
    if (index != 1 || dependences_[id] != Dependence::kOnFrozenInputs) return Value(id);
    const Dims natural = AxesBetween(0, std::ssize(graph_[id].shape));
    if (user.primitive == Primitive::kMatMul && IsWorthPacking(user))
      return Constant(id, Packing::kPanels, natural);
    if (user.primitive != Primitive::kConvolution) return Value(id);
    if (IsDepthwise(graph_, user)) return Constant(id, Packing::kNone, OrderOfDepthwiseWeights());
    const Packing packing = BestPackingOf(graph_, user, target_);
    return packing == Packing::kNone ? Value(id) : Constant(id, packing, natural);
  }

  bool IsWorthPacking(const Node& product) const {
    if (product.shape.size() != 2) return false;
    if (target_.rounds_products) return !GoesToOneDnn(graph_, product, target_);
    return Typical(product.shape[0]) > kStreamedRows;
  }

  // Views cost nothing, so they stay in the program.
  NodeId Value(NodeId id) {
    if (const auto known = new_ids_.find(id); known != new_ids_.end()) return known->second;
    Node node = graph_[id];
    if (!IsView(node.primitive) && !IsSource(node.primitive))
      return Constant(id, Packing::kNone, AxesBetween(0, std::ssize(node.shape)));
    for (NodeId& operand : node.operands) operand = Value(operand);
    return new_ids_[id] = builder_.Add(std::move(node)).id;
  }

  NodeId Constant(NodeId id, Packing packing, const Dims& order) {
    const auto [known, is_new] = hoisted_.try_emplace({id, packing, order});
    if (!is_new) return known->second;
    const Node& node = graph_[id];
    HoistedConstant constant = {.graph = Subgraph(id),
                                .strides = DenseStrides(node.shape, order),
                                .bytes = BytesOf(node.shape, node.dtype).hint()};
    if (packing != Packing::kNone) {
      Graph& graph = constant.graph;
      graph.nodes.push_back({Primitive::kPack, graph.outputs, node.shape, node.dtype, packing});
      graph.outputs = {graph.size() - 1};
      constant.bytes = PackedBytesOf(graph.nodes.back(), target_);
    }
    const InputIndex input = {first_index_ + std::ssize(constants_), packing};
    constants_.push_back(std::move(constant));
    return known->second = builder_.Add({Primitive::kInput, {}, node.shape, node.dtype, input}).id;
  }

  // In an order of its own, so that it is the same in every program that needs it.
  Graph Subgraph(NodeId root) const {
    Graph subgraph;
    std::map<NodeId, NodeId> copies;
    for (std::vector<NodeId> pending = {root}; !pending.empty();) {
      const NodeId id = pending.back();
      Node node = graph_[id];
      for (NodeId& operand : node.operands) {
        const auto copy = copies.find(operand);
        if (copy == copies.end()) pending.push_back(operand);
        operand = copy == copies.end() ? -1 : copy->second;
      }
      if (pending.back() != id) continue;
      if (copies.try_emplace(id, subgraph.size()).second) subgraph.nodes.push_back(std::move(node));
      pending.pop_back();
    }
    subgraph.outputs = {copies.at(root)};
    return subgraph;
  }

  const Graph& graph_;
  const std::vector<Dependence> dependences_;
  const int64_t first_index_;
  const Target& target_;
  Builder builder_;
  std::map<NodeId, NodeId> new_ids_;
  std::map<std::tuple<NodeId, Packing, Dims>, NodeId> hoisted_;
  std::vector<HoistedConstant> constants_;
};

}  // namespace

std::vector<HoistedConstant> HoistConstants(Graph& graph, const FrozenInputs& frozen,
                                            int64_t first_index, const Target& target) {
  auto [rest, constants] = Hoister(graph, frozen, first_index, target).Run();
  graph = std::move(rest);
  return std::move(constants);
}

}  // namespace sotd::compiler
