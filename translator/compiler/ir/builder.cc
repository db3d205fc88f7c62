#include "translator/compiler/ir/builder.h"

#include <optional>
#include <utility>

#include "translator/compiler/ir/simplify.h"

namespace sotd::compiler {

const Node& Term::node() const { return builder->node(id); }

Term Builder::Add(Node node) {
  if (const std::optional<Term> simpler = Simplify(*this, node)) return *simpler;
  const auto [entry, is_new] = ids_.try_emplace(node, size());
  if (is_new) nodes_.push_back(std::move(node));
  return {this, entry->second};
}

Term Builder::Input(int64_t index, Shape shape, DType dtype) {
  return Add({.primitive = Primitive::kInput,
              .shape = std::move(shape),
              .dtype = dtype,
              .attribute = InputIndex{index}});
}

Term Builder::Constant(double value, Shape shape) {
  return Constant(Scalar::Real(value), precision_, std::move(shape));
}

Term Builder::Constant(Scalar scalar, DType dtype, Shape shape) {
  return Add({.primitive = Primitive::kConstant,
              .shape = std::move(shape),
              .dtype = dtype,
              .attribute = std::move(scalar)});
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
              .dtype = value.dtype(),
              .attribute = Mark{std::ssize(rules_) - 1}});
}

Term Builder::Cut(Term value) {
  return Add({.primitive = Primitive::kStopGradient,
              .operands = {value.id},
              .shape = value.shape(),
              .dtype = value.dtype(),
              .attribute = Mark{size()}});
}

const GradientRule& Builder::RuleOf(const Node& with_gradient) const {
  return rules_[with_gradient.as<Mark>().number];
}

Graph Builder::Finish(const std::vector<NodeId>& outputs) const {
  // A builder may hold many graphs, so this looks only at the nodes of one.
  std::map<NodeId, NodeId> new_ids;
  for (std::vector<NodeId> pending = outputs; !pending.empty();) {
    const NodeId id = pending.back();
    pending.pop_back();
    if (!new_ids.try_emplace(id).second) continue;
    pending.insert(pending.end(), nodes_[id].operands.begin(), nodes_[id].operands.end());
  }
  Graph graph;
  for (auto& [id, new_id] : new_ids) {
    new_id = graph.size();
    for (NodeId& operand : graph.nodes.emplace_back(nodes_[id]).operands) {
      operand = new_ids[operand];
    }
  }
  for (const NodeId output : outputs) graph.outputs.push_back(new_ids[output]);
  return graph;
}

Graph Simplified(const Graph& graph, Rewriter rewrite) {
  if (rewrite == nullptr)
    rewrite = [](Builder&, const Node&, NodeId) { return std::optional<Term>(); };
  Builder builder;
  std::vector<NodeId> new_ids;
  for (Node node : graph.nodes) {
    for (NodeId& operand : node.operands) operand = new_ids[operand];
    const Precision precision(builder, node.dtype);
    // Until gradients are made, a reduction of one element must stay apart from that element.
    if (IsMarker(node.primitive) ||
        (IsReduction(node.primitive) && node.as<ReducedAxes>().axes.empty())) {
      new_ids.push_back(node.operands[0]);
    } else if (const std::optional<Term> other =
                   rewrite(builder, node, static_cast<NodeId>(new_ids.size()))) {
      new_ids.push_back(other->id);
    } else {
      new_ids.push_back(builder.Add(std::move(node)).id);
    }
  }
  std::vector<NodeId> outputs = graph.outputs;
  for (NodeId& output : outputs) output = new_ids[output];
  return builder.Finish(outputs);
}

}  // namespace sotd::compiler
