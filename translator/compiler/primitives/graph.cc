#include "translator/compiler/primitives/graph.h"

#include <array>
#include <bit>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace sotd::compiler {

std::string_view NameOf(Primitive primitive) {
  // clang-format off
  static constexpr auto kNames = std::to_array<std::string_view>({
      "input", "constant", "with_gradient",
      "broadcast", "transpose", "reshape", "slice",
      "copy", "add", "subtract", "multiply", "divide", "if_less", "if_less_equal", "if_equal",
      "abs", "sqrt", "exp", "log", "tanh", "erf", "sigmoid",
      "sum", "max", "concat", "matmul",
      "convolution", "convolution_image_gradient", "convolution_weight_gradient",
      "max_pool", "max_pool_gradient", "sum_pool", "sum_pool_gradient"});
  // clang-format on
  static_assert(kNames.size() == static_cast<size_t>(Primitive::kSumPoolGradient) + 1);
  return kNames[static_cast<size_t>(primitive)];
}

float Node::constant() const { return std::bit_cast<float>(bits); }

NodeId Graph::Viewed(NodeId id) const {
  while (IsView(nodes[id].primitive)) id = nodes[id].operands[0];
  return id;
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
  std::string text = std::string(NameOf(node.primitive)) + ToString(node.shape);
  for (const NodeId operand : node.operands) absl::StrAppend(&text, " %", operand);
  if (!node.axes.empty()) absl::StrAppend(&text, " axes ", ToString(node.axes));
  if (node.primitive == Primitive::kInput) absl::StrAppend(&text, " ", node.index);
  if (node.primitive == Primitive::kConstant) absl::StrAppend(&text, " ", node.constant());
  if (node.primitive == Primitive::kSlice) {
    absl::StrAppend(&text, " from ", node.index, " by ", node.step);
  }
  if (IsWindowed(node.primitive)) {
    absl::StrAppend(&text, " window ", ToString(node.window.size), " by ",
                    ToString(node.window.strides), " groups ", node.window.groups);
  }
  return text;
}

std::string Dump(const Graph& graph) {
  std::string text;
  for (NodeId id = 0; id < graph.size(); ++id) {
    absl::StrAppend(&text, "%", id, " = ", Dump(graph[id]), "\n");
  }
  return absl::StrCat(text, "return %", absl::StrJoin(graph.outputs, " %"), "\n");
}

}  // namespace sotd::compiler
