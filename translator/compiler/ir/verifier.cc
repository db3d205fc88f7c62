#include "translator/compiler/ir/verifier.h"

#include <algorithm>
#include <optional>
#include <string>

#include "absl/strings/str_cat.h"

namespace sotd::compiler {
namespace {

bool HasItsAttribute(const Node& node) {
  switch (node.primitive) {
#define SOTD_HOLDS(identifier, name, kind, count, cost, operands, Kind, rule) \
  case Primitive::k##identifier:                                              \
    return std::holds_alternative<Kind>(node.attribute);
    SOTD_PRIMITIVES(SOTD_HOLDS)  // NOLINT(bugprone-branch-clone)
#undef SOTD_HOLDS
  }
  return false;
}

bool AreAxesOf(const Dims& axes, const Shape& shape) {
  return std::ranges::all_of(axes,
                             [&](int64_t axis) { return axis >= 0 && axis < std::ssize(shape); });
}

bool ShowsItsOperand(const Node& view, const Shape& operand) {
  if (view.primitive == Primitive::kReshape)
    return true;  // Symbolic counts may only be required to agree.
  if (view.shape.size() != operand.size()) return false;
  if (view.primitive == Primitive::kTranspose) {
    const Dims& axes = view.as<Permutation>().axes;
    return std::ranges::is_permutation(axes, AxesBetween(0, std::ssize(operand))) &&
           view.shape == Permuted(operand, axes);
  }
  return std::ranges::all_of(DifferingAxes(view.shape, operand), [&](int64_t axis) {
    return view.primitive == Primitive::kSlice ? axis == view.as<SliceRange>().axis
                                               : operand[axis] == 1;
  });
}

bool HasItsShape(const Graph& graph, const Node& node) {
  const auto all = [&](const auto& holds) {
    return std::ranges::all_of(node.operands, [&](NodeId id) { return holds(graph[id].shape); });
  };
  const auto has_its_rank = [&](const Shape& shape) { return shape.size() == node.shape.size(); };
  switch (ClassOf(node.primitive)) {
    case PrimitiveClass::kSource:
      return true;
    case PrimitiveClass::kRecurrent: {
      const Shape& weights = graph[node.operands.end()[-2]].shape;
      const auto [kept, slopes] = WidthsOf(node.as<Cell>());
      const bool is_forward = node.primitive == Primitive::kRecurrence;
      return node.shape.size() == 3 && weights.size() == 2 &&
             node.shape[2] == (is_forward ? weights[0] + weights[1] * kept : weights[1] * slopes);
    }
    case PrimitiveClass::kMarker:
      return node.shape == graph[node.operands[0]].shape;
    case PrimitiveClass::kView:
      return ShowsItsOperand(node, graph[node.operands[0]].shape);
    case PrimitiveClass::kPointwise:
    case PrimitiveClass::kChoice:
    case PrimitiveClass::kDense:
      return all([&](const Shape& shape) { return shape == node.shape; });
    case PrimitiveClass::kReduction: {
      const Dims& axes = node.as<ReducedAxes>().axes;
      return all([&](const Shape& shape) {
        return AreAxesOf(axes, shape) && Collapsed(shape, axes) == node.shape;
      });
    }
    case PrimitiveClass::kConcat:
    case PrimitiveClass::kAlongAxis: {
      Dims axes = {node.primitive == Primitive::kOrder ? node.as<SortOrder>().axis
                                                       : node.as<Axis>().axis};
      if (node.primitive == Primitive::kGatheredDot) axes.push_back(std::ssize(node.shape) - 1);
      return AreAxesOf(axes, node.shape) && all(has_its_rank) && all([&](const Shape& shape) {
               return Collapsed(shape, axes) == Collapsed(node.shape, axes);
             });
    }
    case PrimitiveClass::kProduct:
      return node.shape.size() >= 2 && all(has_its_rank) &&
             graph[node.operands[0]].shape.back() == graph[node.operands[1]].shape.end()[-2];
    case PrimitiveClass::kConvolution:
    case PrimitiveClass::kPool:
      return node.shape.size() == 4 && all(has_its_rank);
  }
  return false;
}

// The dtype that operand number `index` must have, if the node tells.
std::optional<DType> DTypeOfOperand(const Graph& graph, const Node& node, size_t index) {
  const Primitive primitive = node.primitive;
  if (primitive == Primitive::kToFloat || primitive == Primitive::kToInteger ||
      primitive == Primitive::kOrder || primitive == Primitive::kNonzero ||
      (IsMarker(primitive) && index == 1)) {
    return std::nullopt;
  }
  if (IsChoice(primitive) && index < 2) return graph[node.operands[0]].dtype;
  const bool is_index = (ClassOf(primitive) == PrimitiveClass::kAlongAxis && index == 1) ||
                        (primitive == Primitive::kPropagate && index == 2) ||
                        (primitive == Primitive::kGatheredDot && index == 3);
  return is_index ? DType::kInt64 : node.dtype;
}

bool HasItsDTypes(const Graph& graph, const Node& node) {
  if (node.dtype != ComputedAs(node.dtype)) return false;
  if (NeedsFloats(node.primitive) && !sir::IsFloat(node.dtype)) return false;
  for (size_t i = 0; i < node.operands.size(); ++i) {
    const DType dtype = graph[node.operands[i]].dtype;
    if (DTypeOfOperand(graph, node, i).value_or(dtype) != dtype) return false;
  }
  return true;
}

bool AllComeBefore(const std::vector<NodeId>& ids, NodeId end) {
  return std::ranges::all_of(ids, [&](NodeId id) { return id >= 0 && id < end; });
}

}  // namespace

absl::Status Flaw(const Graph& graph, NodeId id, std::string_view what) {
  return absl::InternalError(absl::StrCat("%", id, " = ", Dump(graph[id]), " ", std::string(what)));
}

absl::Status Verify(const Graph& graph) {
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    const int count = TraitsOf(node.primitive).operand_count;
    if (count == PrimitiveTraits::kMany ? node.operands.empty()
                                        : std::ssize(node.operands) != count) {
      return Flaw(graph, id, "has the wrong number of operands");
    }
    if (!AllComeBefore(node.operands, id)) return Flaw(graph, id, "comes before an operand");
    if (!HasItsAttribute(node)) return Flaw(graph, id, "has the wrong kind of attribute");
    if (!HasItsDTypes(graph, node)) return Flaw(graph, id, "has the wrong dtypes");
    if (!HasItsShape(graph, node)) return Flaw(graph, id, "has the wrong shapes");
  }
  if (!AllComeBefore(graph.outputs, graph.size()))
    return absl::InternalError("an output is no node");
  return absl::OkStatus();
}

}  // namespace sotd::compiler
