#include "translator/compiler/cpu/tile_body.h"

#include <algorithm>
#include <map>
#include <utility>

#include "translator/compiler/cpu/convolutions.h"
#include "translator/compiler/cpu/products.h"

namespace sotd::compiler {
namespace {

class Extractor {
 public:
  Extractor(const Layout& layout, const std::set<NodeId>& locals, const Size& count)
      : layout_(layout), graph_(layout.graph), locals_(locals), loop_{.count = count} {}

  void Add(const TiledCluster& tiled) {
    for (const NodeId id : tiled.cluster->members) {
      if (members_.contains({id, tiled.axis})) continue;
      Node node = TileOf(id, tiled.axis);
      for (size_t i = 0; i < node.operands.size(); ++i) {
        node.operands[i] = AddOperand(node.operands[i], tiled, IsTiledWith(node, i, tiled.axis));
      }
      const bool is_stored = std::ranges::binary_search(tiled.cluster->stored, id);
      Shape strides = DenseStrides(node.shape, OrderOf(layout_.placements[id].strides));
      if (is_stored && !locals_.contains(id)) {
        AddArgument(id, tiled.axis);
        strides = StridesOf(id, node.shape);
      }
      if (is_stored) stored_[id] = next_id();
      members_[{id, tiled.axis}] = Append(std::move(node), {next_id(), 0, std::move(strides)});
    }
  }

  TileLoop Finish() && { return std::move(loop_); }

 private:
  static constexpr int64_t kNoAxis = -1;

  NodeId next_id() const { return loop_.body.graph.size(); }

  NodeId Append(Node node, Placement placement) {
    loop_.body.graph.nodes.push_back(std::move(node));
    loop_.body.placements.push_back(std::move(placement));
    return next_id() - 1;
  }

  Node TileOf(NodeId id, int64_t axis) const {
    Node node = graph_[id];
    if (axis != kNoAxis) node.shape[axis] = node.shape[axis] / loop_.count;
    return node;
  }

  Shape StridesOf(NodeId id, const Shape& tile) const {
    Shape strides = layout_.placements[id].strides;
    for (size_t axis = 0; axis < tile.size(); ++axis) {
      if (tile[axis] == 1) strides[axis] = 0;
    }
    return strides;
  }

  // Makes the node that is appended next an argument of the body, which points into `id`.
  void AddArgument(NodeId id, int64_t axis) {
    loop_.body.ports[next_id()] = {.argument = static_cast<uint32_t>(loop_.arguments.size()),
                                   .dtype = layout_.DTypeOf(id)};
    const Size stride = axis == kNoAxis ? 0
                                        : graph_[id].shape[axis] / loop_.count *
                                              layout_.placements[id].strides[axis];
    loop_.arguments.push_back({id, stride});
  }

  NodeId AddOperand(NodeId id, const TiledCluster& tiled, bool is_tiled) {
    const int64_t axis = is_tiled ? tiled.axis : kNoAxis;

    if (const auto member = members_.find({id, axis}); member != members_.end()) {
      return member->second;
    }
    const auto [known, is_new] = operands_.try_emplace({id, axis}, next_id());
    if (!is_new) return known->second;

    Node node = TileOf(id, axis);
    const Placement& placement = layout_.placements[id];
    Placement tile = {next_id(), 0, StridesOf(id, node.shape)};
    if (const NodeId stretched = MemberBehind(graph_, *tiled.cluster, id); stretched >= 0) {
      node.operands = {members_.at({stretched, axis})};
      tile = loop_.body.placements[node.operands[0]];
    } else if (const auto viewed = stored_.find(placement.owner); viewed != stored_.end()) {
      // Any view of a member becomes a reshape, since only its placement is used. A broadcast
      // would let fusion take it for the member itself.
      node = {Primitive::kReshape, {viewed->second}, node.shape, node.dtype};
      tile = {viewed->second, placement.offset, tile.strides};
    } else if (graph_[placement.owner].primitive == Primitive::kConstant) {
      node = {.primitive = Primitive::kConstant,
              .shape = node.shape,
              .dtype = node.dtype,
              .attribute = graph_[placement.owner].attribute};
    } else {
      const InputIndex input = {std::ssize(loop_.arguments), graph_.PackingOf(id)};
      node = {Primitive::kInput, {}, node.shape, node.dtype, input};
      AddArgument(id, axis);
    }
    return Append(std::move(node), std::move(tile));
  }

  using NodeAndAxis = std::pair<NodeId, int64_t>;

  const Layout& layout_;
  const Graph& graph_;
  const std::set<NodeId>& locals_;
  TileLoop loop_;
  // From the outer graph to the body. Clusters may compute one cheap value, each on its own axis.
  std::map<NodeAndAxis, NodeId> members_;
  std::map<NodeAndAxis, NodeId> operands_;
  std::map<NodeId, NodeId> stored_;
};

}  // namespace

bool CanTile(const Layout& layout, const TiledCluster& tiled, const Target& target) {
  const NodeId id = tiled.cluster->root();
  const Node& node = layout.graph[id];
  if (tiled.cluster->band_loop) return false;
  if (node.primitive == Primitive::kMatMul) {
    const bool is_packed = layout.graph.PackingOf(node.operands[1]) != Packing::kNone;
    return !GoesToOneDnn(layout.graph, node, target) &&
           !(is_packed && IsTiledWith(node, 1, tiled.axis));
  }
  if (node.primitive == Primitive::kConvolution)
    return tiled.axis == 0 && IsDepthwise(layout.graph, node);
  if (node.primitive == Primitive::kMaxPool || node.primitive == Primitive::kSumPool)
    return tiled.axis == 0;
  return IsLoop(node.primitive) && !Contains(tiled.cluster->axes, tiled.axis) &&
         !OverwritesInput(layout, *tiled.cluster);
}

bool IsTiledWith(const Node& member, size_t operand, int64_t axis) {
  if (IsWindowed(member.primitive)) return operand == 0;
  if (member.primitive == Primitive::kGather) return operand != 0 || axis != member.as<Axis>().axis;
  const int64_t column = std::ssize(member.shape) - 1;
  return member.primitive != Primitive::kMatMul || axis != (operand == 0 ? column : column - 1);
}

TileLoop ExtractTileLoop(const Layout& layout, const std::vector<TiledCluster>& tiled_clusters,
                         const std::set<NodeId>& locals, const Size& count) {
  Extractor extractor(layout, locals, count);
  for (const TiledCluster& tiled : tiled_clusters) extractor.Add(tiled);
  return std::move(extractor).Finish();
}

}  // namespace sotd::compiler
