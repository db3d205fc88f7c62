#include "translator/compiler/primitives/builder.h"

#include <optional>
#include <utility>

#include "translator/compiler/primitives/simplify.h"

namespace sotd::compiler {

const Node& Term::node() const { return builder->node(id); }

Term Builder::Add(Node node) {
  if (const std::optional<Term> simpler = Simplify(*this, node)) return *simpler;
  const auto [entry, is_new] = ids_.try_emplace(node, size());
  if (is_new) nodes_.push_back(std::move(node));
  return {this, entry->second};
}

Term Builder::Input(int64_t index, Shape shape) {
  return Add({.primitive = Primitive::kInput, .shape = std::move(shape), .index = index});
}

Term Builder::Constant(double value, Shape shape) {
  return Constant(Scalar::Real(value), std::move(shape));
}

Term Builder::Constant(Scalar scalar, Shape shape) {
  return Add(
      {.primitive = Primitive::kConstant, .shape = std::move(shape), .scalar = std::move(scalar)});
}

bool Builder::RequireAtLeast(const Size& size, const Size& least) {
  const Size excess = size - least;
  if (excess.is_constant()) return excess.hint() >= 0;
  conditions_.insert(excess);
  return true;
}

bool Builder::RequireEqual(const Size& a, const Size& b) {
  return RequireAtLeast(a, b) && RequireAtLeast(b, a);
}

Term Builder::WithGradient(Term value, Term source, GradientRule rule) {
  rules_.push_back(std::move(rule));
  return Add({.primitive = Primitive::kWithGradient,
              .operands = {value.id, source.id},
              .shape = value.shape(),
              .index = std::ssize(rules_) - 1});
}

const GradientRule& Builder::RuleOf(const Node& with_gradient) const {
  return rules_[with_gradient.index];
}

Graph Builder::Finish(const std::vector<NodeId>& outputs) const {
  Graph all = {.nodes = {nodes_.begin(), nodes_.end()}};
  const std::vector<bool> needed = all.Reachable(outputs);
  Graph graph;
  std::vector<NodeId> new_ids(needed.size());
  for (NodeId id = 0; id < all.size(); ++id) {
    if (!needed[id]) continue;
    new_ids[id] = graph.size();
    for (NodeId& operand : all.nodes[id].operands) operand = new_ids[operand];
    graph.nodes.push_back(std::move(all.nodes[id]));
  }
  for (const NodeId output : outputs) graph.outputs.push_back(new_ids[output]);
  return graph;
}

Graph Simplified(const Graph& graph, Rewriter rewrite) {
  Builder builder;
  std::vector<NodeId> new_ids;
  for (Node node : graph.nodes) {
    for (NodeId& operand : node.operands) operand = new_ids[operand];
    std::optional<Term> replacement = rewrite != nullptr ? rewrite(builder, node) : std::nullopt;
    if (node.primitive == Primitive::kWithGradient) replacement = {&builder, node.operands[0]};
    new_ids.push_back(replacement ? replacement->id : builder.Add(std::move(node)).id);
  }
  std::vector<NodeId> outputs = graph.outputs;
  for (NodeId& output : outputs) output = new_ids[output];
  return builder.Finish(outputs);
}

}  // namespace sotd::compiler
