#include "translator/compiler/ir/frozen.h"

#include <algorithm>
#include <map>
#include <optional>

#include "translator/compiler/ir/terms.h"

namespace sotd::compiler {
namespace {

// By what the node itself holds, whatever its operands are.
Dependence OwnDependence(const Node& node, const FrozenInputs& frozen) {
  if (const auto* input = std::get_if<InputIndex>(&node.attribute))
    return frozen.contains(input->index) ? Dependence::kOnFrozenInputs : Dependence::kOnTheCall;
  const auto* scalar = std::get_if<Scalar>(&node.attribute);
  const auto* range = std::get_if<SliceRange>(&node.attribute);
  const auto* bound = std::get_if<IndexBound>(&node.attribute);
  const bool varies = !sir::AreConstants(node.shape) || (scalar != nullptr && !scalar->value()) ||
                      (range != nullptr && !range->start.is_constant()) ||
                      (bound != nullptr && !bound->size.is_constant());
  return varies ? Dependence::kOnTheCall : Dependence::kOnNothing;
}

class NormFolder {
 public:
  NormFolder(const Graph& graph, const FrozenInputs& frozen)
      : graph_(graph), dependences_(DependencesOf(graph, frozen)), use_counts_(graph.size()) {
    for (const NodeId output : graph.outputs) ++use_counts_[output];
    for (const Node& node : graph.nodes) {
      for (const NodeId operand : node.operands) ++use_counts_[operand];
    }
  }

  std::optional<Term> Rewrite(Builder& builder, const Node& node, NodeId old) {
    if (node.primitive == Primitive::kConvolution ||
        (node.primitive == Primitive::kMatMul && node.shape.size() == 2)) {
      if (dependences_[graph_[old].operands[1]] == Dependence::kOnFrozenInputs)
        chains_[old] = {builder.Add(node)};
      return std::nullopt;
    }
    std::optional<Chain> chain = Extended(builder, node, old);
    if (!chain) return std::nullopt;
    chains_[old] = *chain;
    return chain->shift ? chain->product + *chain->shift : chain->product;
  }

 private:
  // The value `product + shift`. In both kinds of product, the filters are axis 1.
  struct Chain {
    Term product;
    std::optional<Term> shift;
  };

  std::optional<Chain> Extended(Builder& builder, const Node& node, NodeId old) const {
    const bool scales = node.primitive == Primitive::kMultiply;
    const bool subtracts = node.primitive == Primitive::kSubtract;
    if (!scales && !subtracts && node.primitive != Primitive::kAdd) return std::nullopt;
    const auto found = chains_.find(graph_[old].operands[0]);
    if (found == chains_.end() || use_counts_[found->first] > 1 ||
        !IsFrozenForEachFilter(graph_[old].operands[1])) {
      return std::nullopt;
    }
    Term factor = {&builder, node.operands[1]};
    if (factor.Is(Primitive::kBroadcast)) factor = factor.operand(0);
    auto [product, shift] = found->second;
    if (!scales) {
      const Term term = subtracts ? -factor : factor;
      return Chain{product, shift ? *shift + term : term};
    }
    Node scaled = product.node();
    const Term of_filters = product.rank() == 2 ? factor : Transpose(factor, {1, 0, 2, 3});
    scaled.operands[1] = (product.operand(1) * of_filters).id;
    return Chain{builder.Add(std::move(scaled)), shift ? std::optional(*shift * factor) : shift};
  }

  bool IsFrozenForEachFilter(NodeId id) const {
    if (graph_[id].primitive == Primitive::kBroadcast) id = graph_[id].operands[0];
    return dependences_[id] == Dependence::kOnFrozenInputs &&
           CountOf(graph_[id].shape) == graph_[id].shape[1];
  }

  const Graph& graph_;
  const std::vector<Dependence> dependences_;
  std::vector<int> use_counts_;
  std::map<NodeId, Chain> chains_;  // By the old id of their last node.
};

}  // namespace

std::vector<Dependence> DependencesOf(const Graph& graph, const FrozenInputs& frozen) {
  std::vector<Dependence> dependences;
  for (const Node& node : graph.nodes) {
    Dependence most = OwnDependence(node, frozen);
    for (const NodeId operand : node.operands) most = std::max(most, dependences[operand]);
    dependences.push_back(most);
  }
  return dependences;
}

Graph WithNormsFolded(const Graph& graph, const FrozenInputs& frozen) {
  const Graph unmarked = Simplified(graph);
  NormFolder folder(unmarked, frozen);
  return Simplified(unmarked, std::bind_front(&NormFolder::Rewrite, &folder));
}

}  // namespace sotd::compiler
