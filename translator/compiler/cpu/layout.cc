#include "translator/compiler/cpu/layout.h"

#include <algorithm>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "translator/compiler/cpu/convolutions.h"
#include "translator/compiler/cpu/machine.h"
#include "translator/compiler/cpu/products.h"
#include "translator/compiler/cpu/tuning.h"

namespace sotd::compiler {
namespace {

Dims NaturalOrder(const Shape& shape) { return AxesBetween(0, std::ssize(shape)); }

Dims WithLastAxesSwapped(Dims order) {
  const int64_t last = std::ssize(order) - 1;
  for (int64_t& axis : order) axis = axis == last ? last - 1 : axis == last - 1 ? last : axis;
  return order;
}

// The order that a windowed node needs of an operand, or of its result if `index` is past those.
// Nothing if any dense order will do.
std::optional<Dims> WindowedOrder(const Graph& graph, const Node& node, size_t index,
                                  const Target& target) {
  const size_t weights = node.primitive == Primitive::kConvolutionWeightGradient ? 2 : 1;
  if (!IsConvolution(node.primitive) || index != weights) return OrderOfImages();
  if (IsDepthwise(graph, node)) return OrderOfDepthwiseWeights();
  const bool is_direct = PossibleMethods(graph, node, target)[0] == ConvolutionMethod::kDirect;
  return is_direct ? std::nullopt : std::optional(Dims{0, 1, 2, 3});
}

// The order of an operand that spares `node` a copy, given the preferred order of `node`.
std::optional<Dims> PreferredOrderOfOperand(const Graph& graph, const Node& node, size_t index,
                                            const std::optional<Dims>& preferred,
                                            const Target& target) {
  const Shape& shape = graph[node.operands[index]].shape;
  if (IsWindowed(node.primitive)) return WindowedOrder(graph, node, index, target);
  if (IsRecurrent(node.primitive)) return NaturalOrder(shape);
  if (node.primitive == Primitive::kTranspose && preferred)
    return Permuted(node.as<Permutation>().axes, *preferred);
  if (node.primitive == Primitive::kReshape) {
    const Shape strides = DenseStrides(node.shape, preferred.value_or(NaturalOrder(node.shape)));
    const std::optional<Shape> needed = ReshapedStrides(node.shape, strides, shape);
    return needed ? OrderOf(*needed) : NaturalOrder(shape);
  }
  const bool passes = IsPointwise(node.primitive) || node.primitive == Primitive::kConcat;
  return passes ? preferred : std::nullopt;
}

// For each node, the order that its last user would like.
std::vector<std::optional<Dims>> PreferredOrders(const Graph& graph,
                                                 const std::vector<Port>& outputs,
                                                 const Target& target) {
  std::vector<std::optional<Dims>> preferred_orders(graph.size());
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (const auto& strides = outputs[i].strides)
      preferred_orders[graph.outputs[i]] = OrderOf(*strides);
  }
  for (NodeId id = graph.size() - 1; id >= 0; --id) {
    for (size_t i = 0; i < graph[id].operands.size(); ++i) {
      std::optional<Dims>& preferred = preferred_orders[graph[id].operands[i]];
      if (!preferred)
        preferred = PreferredOrderOfOperand(graph, graph[id], i, preferred_orders[id], target);
    }
  }
  return preferred_orders;
}

class Placer {
 public:
  Placer(const std::map<int64_t, Port>& inputs, const Target& target)
      : inputs_(inputs), target_(target) {}

  // The node's operands are already those of the new graph.
  NodeId Place(Node node, const std::optional<Dims>& preferred) {
    switch (ClassOf(node.primitive)) {
      case PrimitiveClass::kSource:
        return PlaceLeaf(std::move(node));
      case PrimitiveClass::kMarker:  // The verifier refuses any that is left.
      case PrimitiveClass::kView:
        return PlaceView(std::move(node));
      case PrimitiveClass::kPointwise:
      case PrimitiveClass::kChoice: {
        const Dims order = FollowOperands(node, preferred);
        return Append(std::move(node), order);
      }
      case PrimitiveClass::kReduction: {
        const Dims order = OrderOf(strides(node.operands[0]));
        return Append(std::move(node), order);
      }
      case PrimitiveClass::kConcat:
        return PlaceConcat(std::move(node), preferred);
      case PrimitiveClass::kDense:
      case PrimitiveClass::kRecurrent:
        return PlaceDense(std::move(node));
      case PrimitiveClass::kAlongAxis:
        return PlaceAlongAxis(std::move(node));
      case PrimitiveClass::kProduct:
        return PlaceProduct(std::move(node), preferred);
      case PrimitiveClass::kConvolution:
      case PrimitiveClass::kPool:
        return PlaceWindowed(std::move(node));
    }
    __builtin_unreachable();
  }

  // Has the node computed right where the port is, or else copies it there.
  NodeId PlaceOutput(NodeId id, const Port& port) {
    const NodeId owner = layout_.placements[id].owner;
    const Shape wanted = port.strides.value_or(DenseStrides(shape(id), OrderOf(strides(id))));
    const bool fits = IsPlain(id) && !layout_.ports.contains(owner) && strides(id) == wanted &&
                      CountOf(shape(id)) == CountOf(shape(owner));
    if (!fits || port.dtype != layout_.DTypeOf(id)) {
      id = Append(CopyOf(id), {next_id(), 0, wanted});
    }
    layout_.ports[layout_.placements[id].owner] = port;
    return id;
  }

  // Readies a node that is to be stored over an input. Its operands are already those of the new
  // graph, and must not lie in an input that may have been overwritten by then.
  Node PrepareWrite(Node node, const std::set<uint32_t>& overwritten) {
    for (NodeId& operand : node.operands) {
      const auto port = layout_.ports.find(layout_.placements[operand].owner);
      const bool is_in_danger =
          port != layout_.ports.end() && overwritten.contains(port->second.argument);
      if (is_in_danger || (node.primitive != Primitive::kCopy && !IsPlain(operand)))
        operand = Append(CopyOf(operand), OrderOf(strides(operand)));
    }
    return node;
  }

  NodeId PlaceWrite(Node node, const Port& port) {
    layout_.ports[next_id()] = port;
    return Append(std::move(node), {next_id(), 0, port.strides.value_or(Shape{})});
  }

  Node CopyOf(NodeId id) const {
    return {.primitive = Primitive::kCopy,
            .operands = {id},
            .shape = shape(id),
            .dtype = layout_.graph[id].dtype};
  }

  Layout Finish(std::vector<NodeId> outputs) && {
    layout_.graph.outputs = std::move(outputs);
    return std::move(layout_);
  }

 private:
  NodeId next_id() const { return layout_.graph.size(); }
  Shape shape(NodeId id) const { return layout_.graph[id].shape; }
  Shape strides(NodeId id) const { return layout_.placements[id].strides; }

  NodeId Append(Node node, Placement placement) {
    layout_.graph.nodes.push_back(std::move(node));
    layout_.placements.push_back(std::move(placement));
    return next_id() - 1;
  }

  NodeId Append(Node node, const Dims& order) {
    Placement placement = {next_id(), 0, DenseStrides(node.shape, order)};
    return Append(std::move(node), std::move(placement));
  }

  // Whether code that takes a pointer to the node's type can read it.
  bool IsPlain(NodeId id) const {
    return layout_.graph[layout_.placements[id].owner].primitive != Primitive::kConstant &&
           layout_.DTypeOf(id) == layout_.graph[id].dtype;
  }

  // The node, or a copy of it, dense in that order.
  NodeId InOrder(NodeId id, const Dims& order) {
    const Shape wanted = DenseStrides(shape(id), order);
    if (IsPlain(id) && strides(id) == wanted) return id;
    const auto [copy, is_new] = copies_.try_emplace({id, OrderOf(wanted)}, next_id());
    if (!is_new && strides(copy->second) == wanted) return copy->second;
    return copy->second = Append(CopyOf(id), order);
  }

  // The preferred order, if it keeps the innermost axis of an operand; else the first operand's
  // order.
  Dims FollowOperands(const Node& node, const std::optional<Dims>& preferred) const {
    std::optional<Dims> first;
    for (const NodeId operand : node.operands) {
      const Shape& sizes = layout_.graph[operand].shape;
      if (std::ranges::count(strides(operand), 0) != std::ranges::count(sizes, 1)) continue;
      const Dims order = OrderOf(strides(operand));
      if (preferred && InnermostAxis(sizes, *preferred) == InnermostAxis(sizes, order))
        return *preferred;
      if (!first) first = order;
    }
    return first.value_or(preferred.value_or(NaturalOrder(node.shape)));
  }

  NodeId PlaceLeaf(Node node) {
    Placement placement = {next_id(), 0, Shape(node.shape.size())};
    if (node.primitive == Primitive::kInput) {
      const Port& port = layout_.ports[next_id()] = inputs_.at(node.as<InputIndex>().index);
      placement.strides = port.strides.value_or(Shape{});
    }
    return Append(std::move(node), std::move(placement));
  }

  NodeId PlaceView(Node node) {
    NodeId& source = node.operands[0];
    if (node.primitive == Primitive::kReshape &&
        !ReshapedStrides(shape(source), strides(source), node.shape)) {
      source = InOrder(source, NaturalOrder(shape(source)));
    }
    Placement placement = layout_.placements[source];
    Shape& result = placement.strides;
    if (node.primitive == Primitive::kReshape) {
      result = ReshapedStrides(shape(source), result, node.shape).value_or(Shape{});
    } else if (node.primitive == Primitive::kTranspose) {
      result = Permuted(result, node.as<Permutation>().axes);
    } else if (node.primitive == Primitive::kSlice) {
      const auto& [axis, start, step] = node.as<SliceRange>();
      placement.offset = placement.offset + start * result[axis];
      result[axis] = result[axis] * (node.shape[axis] == 1 ? 0 : step);
    }
    return Append(std::move(node), std::move(placement));
  }

  // Each part is copied to its place. Fusion then lets the part's own loop do that.
  NodeId PlaceConcat(Node node, const std::optional<Dims>& preferred) {
    const int64_t axis = node.as<Axis>().axis;
    Dims order = FollowOperands(node, preferred);
    // Parts of size 1 say nothing about where the axis belongs.
    if (shape(node.operands[0])[axis] == 1) order = preferred.value_or(NaturalOrder(node.shape));
    const Shape whole = DenseStrides(node.shape, order);
    const auto owner = static_cast<NodeId>(next_id() + node.operands.size());
    Size start = 0;
    for (NodeId& part : node.operands) {
      Placement placement = {owner, start * whole[axis], whole};
      if (shape(part)[axis] == 1) placement.strides[axis] = 0;
      start = start + shape(part)[axis];
      part = Append(CopyOf(part), std::move(placement));
    }
    return Append(std::move(node), order);
  }

  NodeId PlaceDense(Node node) {
    for (NodeId& operand : node.operands) operand = InOrder(operand, NaturalOrder(shape(operand)));
    const Dims order = NaturalOrder(node.shape);
    return Append(std::move(node), order);
  }

  // These kernels take any strides. The result follows the first operand.
  NodeId PlaceAlongAxis(Node node) {
    for (NodeId& operand : node.operands) {
      if (!IsPlain(operand)) operand = InOrder(operand, NaturalOrder(shape(operand)));
    }
    const Dims order = OrderOf(strides(node.operands[0]));
    return Append(std::move(node), order);
  }

  // A product's kernel loads vectors along the rows of its result and right operand. For the
  // transposed product, it loads them along the columns of its result and left operand. This takes
  // the cheaper of the two, counting the transposing copies that each would need.
  NodeId PlaceProduct(Node node, const std::optional<Dims>& preferred) {
    const Dims natural = NaturalOrder(node.shape);
    if (SuitsDotProducts(layout_, node) && !GoesToOneDnn(layout_.graph, node, target_) &&
        IsPlain(node.operands[0]) && IsPlain(node.operands[1])) {
      return Append(std::move(node), natural);
    }
    const int64_t column = std::ssize(node.shape) - 1;
    const int64_t row = column - 1;
    Dims order = preferred.value_or(NaturalOrder(node.shape));
    const int64_t preferred_axis = InnermostAxis(node.shape, order);
    const auto depth = static_cast<double>(Typical(shape(node.operands[0])[column]));
    const auto count = [](const Shape& sizes) {
      return static_cast<double>(Typical(CountOf(sizes)));
    };
    const auto cost = [&](NodeId operand, int64_t axis) {
      const bool is_worth_packing = Typical(node.shape[row + column - axis]) >= kRowsWorthPacking;
      const double of_element = is_worth_packing ? kPackingCost : kTransposeCost;
      const int64_t vectors =
          DivideRoundingUp(Typical(node.shape[axis]), LanesOf(target_, node.dtype));
      return (strides(operand)[axis] == 1 ? 0 : count(shape(operand)) * of_element) +
             (preferred_axis == axis ? 0 : count(node.shape) * kTransposeCost) +
             count(Collapsed(node.shape, {axis})) * static_cast<double>(vectors) * depth;
    };
    const bool is_large = GoesToOneDnn(layout_.graph, node, target_);
    const bool is_packed = layout_.graph.PackingOf(node.operands[1]) != Packing::kNone;
    const bool by_columns = !is_large && !is_packed && node.shape[row] != 1 &&
                            cost(node.operands[0], row) < cost(node.operands[1], column);
    const int64_t axis = by_columns ? row : column;
    const Dims plain = by_columns ? WithLastAxesSwapped(natural) : natural;
    for (size_t side = 0; side < 2; ++side) {
      NodeId& operand = node.operands[side];
      const Shape steps = strides(operand);
      // oneDNN takes either order. The kernel takes any strides of the operand that it broadcasts,
      // and transposes the other as it packs it, if it has the rows to pay for that.
      const int64_t other_axis = row + column - axis;
      if (side == 1 && is_packed) break;
      const bool suits =
          is_large ? steps == DenseStrides(shape(operand), natural) ||
                         steps == DenseStrides(shape(operand), WithLastAxesSwapped(natural))
                   : (side == 0) != by_columns || steps[axis] == 1 ||
                         (steps[other_axis] == 1 &&
                          Typical(node.shape[other_axis]) >= kRowsWorthPacking);
      if (!suits || !IsPlain(operand)) operand = InOrder(operand, plain);
    }
    const bool is_as_preferred = preferred_axis == axis && !is_large;
    const NodeId result = Append(std::move(node), is_as_preferred ? order : plain);
    return by_columns ? InOrder(result, order) : result;
  }

  NodeId PlaceWindowed(Node node) {
    const size_t count = node.operands.size();
    for (size_t i = 0; i < count; ++i) {
      const std::optional<Dims> order = WindowedOrder(layout_.graph, node, i, target_);
      node.operands[i] =
          InOrder(node.operands[i], order.value_or(OrderOf(strides(node.operands[i]))));
    }
    const Dims order =
        WindowedOrder(layout_.graph, node, count, target_).value_or(NaturalOrder(node.shape));
    return Append(std::move(node), order);
  }

  const std::map<int64_t, Port>& inputs_;
  const Target& target_;
  Layout layout_;
  std::map<std::pair<NodeId, Dims>, NodeId> copies_;
};

}  // namespace

DType Layout::DTypeOf(NodeId id) const {
  const auto port = ports.find(placements[id].owner);
  return port == ports.end() ? graph[id].dtype : port->second.dtype;
}

bool Layout::OverwritesInput(NodeId id) const {
  const auto port = ports.find(id);
  return port != ports.end() && port->second.overwrites_input &&
         graph[id].primitive != Primitive::kInput;
}

std::map<NodeId, NodeId> Layout::Overwriters() const {
  std::map<uint32_t, NodeId> by_argument;
  for (const auto& [id, port] : ports) {
    if (OverwritesInput(id)) by_argument[port.argument] = id;
  }
  std::map<NodeId, NodeId> overwriters;
  for (const auto& [id, port] : ports) {
    if (graph[id].primitive == Primitive::kInput && by_argument.contains(port.argument))
      overwriters[id] = by_argument[port.argument];
  }
  return overwriters;
}

Dims Layout::LoopOrder(NodeId id) const {
  return OrderOf(placements[IsReduction(graph[id].primitive) ? graph[id].operands[0] : id].strides);
}

bool SuitsDotProducts(const Layout& layout, const Node& product) {
  const Shape& left = layout.placements[product.operands[0]].strides;
  const Shape& right = layout.placements[product.operands[1]].strides;
  const size_t column = product.shape.size() - 1;
  const Size& rows = product.shape[column - 1];
  // A symbolic number of rows is often a small batch.
  return Typical(rows) <= (rows.is_constant() ? kFewDotRows : kTypicalSymbol) &&
         Typical(layout.graph[product.operands[0]].shape[column]) >= kLongDot &&
         right[column - 1] == 1 && right[column] != 1 && left[column] == 1;
}

Layout ChooseLayout(const Graph& graph, const std::map<int64_t, Port>& inputs,
                    const std::vector<Port>& outputs, const Target& target) {
  const std::vector<std::optional<Dims>> preferred_orders = PreferredOrders(graph, outputs, target);
  Placer placer(inputs, target);
  std::vector<NodeId> new_ids;
  const auto renumbered = [&](Node node) {
    for (NodeId& operand : node.operands) operand = new_ids[operand];
    return node;
  };
  for (const Node& node : graph.nodes) {
    const bool is_write = node.primitive == Primitive::kPlaceRows;  // No node reads it.
    new_ids.push_back(is_write ? -1
                               : placer.Place(renumbered(node), preferred_orders[new_ids.size()]));
  }
  std::set<uint32_t> overwritten;
  for (const Port& port : outputs) {
    if (port.overwrites_input) overwritten.insert(port.argument);
  }
  std::vector<NodeId> placed(outputs.size());
  std::map<size_t, Node> writes;
  for (size_t i = 0; i < outputs.size(); ++i) {
    const NodeId id = new_ids[graph.outputs[i]];
    if (outputs[i].overwrites_input) {
      writes[i] = placer.PrepareWrite(
          id < 0 ? renumbered(graph[graph.outputs[i]]) : placer.CopyOf(id), overwritten);
    } else {
      placed[i] = placer.PlaceOutput(id, outputs[i]);
    }
  }
  for (auto& [i, node] : writes) placed[i] = placer.PlaceWrite(std::move(node), outputs[i]);
  return std::move(placer).Finish(std::move(placed));
}

std::string Dump(const Layout& layout) {
  std::string text;
  for (NodeId id = 0; id < layout.graph.size(); ++id) {
    const Placement& placement = layout.placements[id];
    absl::StrAppend(&text, "%", id, " = ", Dump(layout.graph[id]), " at %", placement.owner, "+",
                    placement.offset.ToString(), Text(placement.strides), "\n");
  }
  return text;
}

}  // namespace sotd::compiler
