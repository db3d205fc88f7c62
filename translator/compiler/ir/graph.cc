#include "translator/compiler/ir/graph.h"

#include <tuple>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace sotd::compiler {

bool Node::operator<(const Node& other) const {
  const auto head = [](const Node& n) {
    return std::tie(n.primitive, n.operands, n.dtype, n.attribute);
  };
  const std::strong_ordering order = head(*this) <=> head(other);
  return std::is_lt(std::is_eq(order) ? CompareShapes(shape, other.shape) : order);
}

NodeId Graph::Viewed(NodeId id) const {
  while (IsView(nodes[id].primitive)) id = nodes[id].operands[0];
  return id;
}

Packing Graph::PackingOf(NodeId id) const {
  const auto* input = std::get_if<InputIndex>(&nodes[id].attribute);
  return input == nullptr ? Packing::kNone : input->packing;
}

std::vector<bool> Graph::Reachable(const std::vector<NodeId>& roots) const {
  std::vector<bool> reached(nodes.size());
  for (const NodeId root : roots) reached[root] = true;
  for (NodeId id = size() - 1; id >= 0; --id) {
    if (!reached[id]) continue;
    for (const NodeId operand : nodes[id].operands) reached[operand] = true;
  }
  return reached;
}

std::string Dump(const Node& node) {
  std::string text = std::string(NameOf(node.primitive)) + Text(node.shape);
  if (node.dtype != DType::kFloat32)
    absl::StrAppend(&text, " ", std::string(sir::NameOf(node.dtype)));
  for (const NodeId operand : node.operands) absl::StrAppend(&text, " %", operand);
  return text + Dump(node.attribute);
}

std::string Dump(const Graph& graph) {
  std::string text;
  for (NodeId id = 0; id < graph.size(); ++id) {
    absl::StrAppend(&text, "%", id, " = ", Dump(graph[id]), "\n");
  }
  return absl::StrCat(text, "return %", absl::StrJoin(graph.outputs, " %"), "\n");
}

}  // namespace sotd::compiler
