#include "translator/compiler/ir/graph.h"

#include <array>
#include <tuple>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace sotd::compiler {

std::string_view NameOf(Primitive primitive) {
  // clang-format off
  static constexpr auto kNames = std::to_array<std::string_view>({
      "input", "constant", "with_gradient",
      "broadcast", "transpose", "reshape", "slice",
      "copy", "add", "subtract", "multiply", "divide", "if_less", "if_less_equal", "if_equal",
      "to_float", "to_integer", "to_int32", "abs", "floor_divide", "round", "power", "sin", "cos",
      "sqrt", "exp", "log", "log2", "log10", "tanh", "erf", "sigmoid",
      "sum", "max", "concat", "iota", "check_index", "gather", "scatter_add", "scatter",
      "cumulative_sum", "cumulative_product", "order", "matmul",
      "recurrence", "recurrence_gradient",
      "convolution", "convolution_image_gradient", "convolution_weight_gradient",
      "max_pool", "max_pool_gradient", "sum_pool", "sum_pool_gradient"});
  // clang-format on
  static_assert(kNames.size() == static_cast<size_t>(Primitive::kSumPoolGradient) + 1);
  return kNames[static_cast<size_t>(primitive)];
}

std::optional<double> Scalar::value() const {
  if (kind == Kind::kReal) return std::bit_cast<double>(bits);
  if (kind == Kind::kRealInput || !integer.is_constant()) return std::nullopt;
  return static_cast<double>(integer.hint());
}

bool Node::operator<(const Node& other) const {
  if (primitive != other.primitive) return primitive < other.primitive;
  if (operands != other.operands) return operands < other.operands;
  const auto rest = [](const Node& n) {
    return std::tie(n.type, n.index, n.scalar.kind, n.scalar.bits, n.axes, n.step, n.window);
  };
  std::strong_ordering order = rest(*this) <=> rest(other);
  if (std::is_eq(order)) order = CompareShapes(shape, other.shape);
  if (std::is_eq(order)) {
    order = CompareShapes({start, scalar.integer}, {other.start, other.scalar.integer});
  }
  return std::is_lt(order);
}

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
  std::string text = std::string(NameOf(node.primitive)) + Text(node.shape);
  if (node.type == Type::kInteger) text += "i";
  for (const NodeId operand : node.operands) absl::StrAppend(&text, " %", operand);
  if (!node.axes.empty()) absl::StrAppend(&text, " axes ", Text(node.axes));
  if (node.primitive == Primitive::kInput) absl::StrAppend(&text, " ", node.index);
  if (node.primitive == Primitive::kConstant) {
    const Scalar& scalar = node.scalar;
    absl::StrAppend(&text, " ",
                    scalar.kind == Scalar::Kind::kRealInput ? absl::StrCat("s", scalar.bits)
                    : scalar.kind == Scalar::Kind::kInteger
                        ? scalar.integer.ToString()
                        : absl::StrCat(std::bit_cast<double>(scalar.bits)));
  }
  if (node.primitive == Primitive::kSlice) {
    absl::StrAppend(&text, " from ", node.start.ToString(), " by ", node.step);
  }
  if (IsWindowed(node.primitive)) {
    absl::StrAppend(&text, " window ", Text(node.window.size), " by ", Text(node.window.strides),
                    " groups ", node.window.groups);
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
