#include "translator/compiler/cpu/cuts.h"

#include <algorithm>
#include <map>
#include <utility>

#include "translator/compiler/cpu/products.h"

namespace sotd::compiler {
namespace {

class Extractor {
 public:
  Extractor(const Layout& layout, const std::set<NodeId>& locals, const Size& count)
      : layout_(layout), graph_(layout.graph), locals_(locals), bands_{.count = count} {}

  void Add(const Cut& cut) {
    for (const NodeId id : cut.step->members) {
      if (members_.contains({id, cut.axis})) continue;
      Node node = BandOf(id, cut.axis);
      for (size_t i = 0; i < node.operands.size(); ++i) {
        node.operands[i] = AddOperand(node.operands[i], cut, IsCutWith(node, i, cut.axis));
      }
      const bool is_stored = std::ranges::binary_search(cut.step->stored, id);
      Shape strides = DenseStrides(node.shape, OrderOf(layout_.placements[id].strides));
      if (is_stored && !locals_.contains(id)) {
        AddArgument(id, cut.axis);
        strides = StridesOf(id, node.shape);
      }
      if (is_stored) stored_[id] = next_id();
      members_[{id, cut.axis}] = Append(std::move(node), {next_id(), 0, std::move(strides)});
    }
  }

  Bands Finish() && { return std::move(bands_); }

 private:
  static constexpr int64_t kNoAxis = -1;

  NodeId next_id() const { return bands_.body.graph.size(); }

  NodeId Append(Node node, Placement placement) {
    bands_.body.graph.nodes.push_back(std::move(node));
    bands_.body.placements.push_back(std::move(placement));
    return next_id() - 1;
  }

  Node BandOf(NodeId id, int64_t axis) const {
    Node node = graph_[id];
    if (axis != kNoAxis) node.shape[axis] = node.shape[axis] / bands_.count;
    return node;
  }

  Shape StridesOf(NodeId id, const Shape& band) const {
    Shape strides = layout_.placements[id].strides;
    for (size_t axis = 0; axis < band.size(); ++axis) {
      if (band[axis] == 1) strides[axis] = 0;
    }
    return strides;
  }

  // For the node that is appended next.
  void AddArgument(NodeId id, int64_t axis) {
    bands_.body.ports[next_id()] = {.argument = static_cast<uint32_t>(bands_.arguments.size()),
                                    .dtype = layout_.DTypeOf(id)};
    const Size stride = axis == kNoAxis ? 0
                                        : graph_[id].shape[axis] / bands_.count *
                                              layout_.placements[id].strides[axis];
    bands_.arguments.push_back({id, stride});
  }

  NodeId AddOperand(NodeId id, const Cut& cut, bool is_cut) {
    const int64_t axis = is_cut ? cut.axis : kNoAxis;

    if (const auto member = members_.find({id, axis}); member != members_.end()) {
      return member->second;
    }
    const auto [known, is_new] = operands_.try_emplace({id, axis}, next_id());
    if (!is_new) return known->second;

    Node node = BandOf(id, axis);
    const Placement& placement = layout_.placements[id];
    Placement band = {next_id(), 0, StridesOf(id, node.shape)};
    if (const NodeId stretched = MemberBehind(graph_, *cut.step, id); stretched >= 0) {
      node.operands = {members_.at({stretched, axis})};
      band = bands_.body.placements[node.operands[0]];
    } else if (const auto viewed = stored_.find(placement.owner); viewed != stored_.end()) {
      // Only its placement matters, and that it is no plain broadcast.
      node = {Primitive::kReshape, {viewed->second}, node.shape, node.dtype};
      band = {viewed->second, placement.offset, band.strides};
    } else if (graph_[placement.owner].primitive == Primitive::kConstant) {
      node = {.primitive = Primitive::kConstant,
              .shape = node.shape,
              .dtype = node.dtype,
              .attribute = graph_[placement.owner].attribute};
    } else {
      node = {
          Primitive::kInput, {}, node.shape, node.dtype, InputIndex{std::ssize(bands_.arguments)}};
      AddArgument(id, axis);
    }
    return Append(std::move(node), std::move(band));
  }

  using NodeAndAxis = std::pair<NodeId, int64_t>;

  const Layout& layout_;
  const Graph& graph_;
  const std::set<NodeId>& locals_;
  Bands bands_;
  // From the outer graph to the body. Several steps may compute a cheap value, each cut its way.
  std::map<NodeAndAxis, NodeId> members_;
  std::map<NodeAndAxis, NodeId> operands_;
  std::map<NodeId, NodeId> stored_;
};

}  // namespace

bool CanCut(const Layout& layout, const Cut& cut, const Target& target) {
  const NodeId id = cut.step->members[0];
  const Node& node = layout.graph[id];
  if (node.primitive == Primitive::kMatMul) return !GoesToOneDnn(layout.graph, node, target);
  if (node.primitive == Primitive::kConvolution)
    return cut.axis == 0 && IsDepthwise(layout.graph, node);
  if (node.primitive == Primitive::kMaxPool || node.primitive == Primitive::kSumPool)
    return cut.axis == 0;
  return IsLoop(node.primitive) && !Contains(cut.step->axes, cut.axis) &&
         !OverwritesInput(layout, *cut.step);
}

bool IsCutWith(const Node& member, size_t operand, int64_t axis) {
  if (IsWindowed(member.primitive)) return operand == 0;
  const int64_t column = std::ssize(member.shape) - 1;
  return member.primitive != Primitive::kMatMul || axis != (operand == 0 ? column : column - 1);
}

Bands ExtractBands(const Layout& layout, const std::vector<Cut>& cuts,
                   const std::set<NodeId>& locals, const Size& count) {
  Extractor extractor(layout, locals, count);
  for (const Cut& cut : cuts) extractor.Add(cut);
  return std::move(extractor).Finish();
}

}  // namespace sotd::compiler
