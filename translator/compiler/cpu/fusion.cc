// Goes from the last node to the first. A node joins the first step that uses it if it can, so it
// is computed as late as possible, and every step runs before those that were made earlier.

#include "translator/compiler/cpu/fusion.h"

#include <algorithm>
#include <bit>
#include <map>
#include <optional>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "translator/compiler/cpu/tuning.h"

namespace sotd::compiler {
namespace {

// How many steps back a reduction looks for one that walks the same elements.
constexpr size_t kSiblingReach = 6;

struct Use {
  size_t step = 0;
  NodeId operand = 0;  // The node itself, or a view of it.
};

class Fuser {
 public:
  explicit Fuser(const Layout& layout)
      : layout_(layout), graph_(layout.graph), uses_(graph_.size()) {}

  std::vector<Step> Run() && {
    for (NodeId id = graph_.size() - 1; id >= 0; --id) {
      const Primitive primitive = graph_[id].primitive;
      if (!IsLeaf(primitive) && !IsView(primitive)) Schedule(id);
    }
    std::ranges::reverse(steps_);
    for (Step& step : steps_) {
      std::ranges::reverse(step.members);
      std::ranges::reverse(step.stored);
    }
    return std::move(steps_);
  }

 private:
  void Schedule(NodeId id) {
    std::set<size_t> users;
    for (const Use& use : uses_[id]) users.insert(use.step);
    const bool is_output = layout_.ports.contains(id);
    const auto can_join = [&](size_t step) { return CanJoinUser(id, step); };
    if (!is_output && IsWorthRepeating(id) && std::ranges::all_of(users, can_join)) {
      for (const size_t step : users) Join(id, step, /*is_stored=*/false);
    } else if (!users.empty() && can_join(*users.rbegin())) {
      Join(id, *users.rbegin(), is_output || users.size() > 1);
    } else {
      const std::optional<size_t> sibling =
          FindSibling(id, users.empty() ? 0 : *users.rbegin() + 1);
      if (!sibling) steps_.push_back({.domain = DomainOf(id), .order = layout_.LoopOrder(id)});
      Join(id, sibling.value_or(steps_.size() - 1), /*is_stored=*/true);
    }
  }

  const Shape& DomainOf(NodeId id) const {
    return graph_[IsReduction(graph_[id].primitive) ? graph_[id].operands[0] : id].shape;
  }

  // Whether each user should compute the node again. That is so if it is cheap and has at most one
  // large operand, which costs no more to load than the result would.
  bool IsWorthRepeating(NodeId id) const {
    return IsCheap(graph_[id].primitive) &&
           std::ranges::count_if(graph_[id].operands, [&](NodeId operand) {
             const Primitive primitive = graph_[operand].primitive;
             return primitive != Primitive::kBroadcast && primitive != Primitive::kConstant;
           }) <= 1;
  }

  // A copy that transposes has a kernel of its own.
  bool Transposes(NodeId id) const {
    const Node& node = graph_[id];
    if (node.primitive != Primitive::kCopy || node.dtype != DType::kFloat32) return false;
    const int64_t axis = InnermostAxis(node.shape, layout_.LoopOrder(id));
    const Shape& source = layout_.placements[node.operands[0]].strides;
    return axis >= 0 && Typical(source[axis]) > 1 && std::ranges::count(source, 1) != 0;
  }

  // Whether the step can take more members.
  bool IsOpen(const Step& step) const {
    const NodeId first = step.members[0];
    return IsLoop(graph_[first].primitive) && !OverwritesInput(layout_, step) &&
           !Transposes(first) && step.members.size() < kMostFusedNodes;
  }

  bool WalksAlike(NodeId id, const Step& step) const {
    return DomainOf(id) == step.domain && InnermostAxis(step.domain, layout_.LoopOrder(id)) ==
                                              InnermostAxis(step.domain, step.order);
  }

  bool CanJoinUser(NodeId id, size_t index) const {
    const Step& step = steps_[index];
    const Node& node = graph_[id];
    if (!IsLoop(node.primitive) || !IsOpen(step) || Transposes(id)) return false;
    for (const Use& use : uses_[id]) {
      const Node& view = graph_[use.operand];
      const bool is_stretched = view.primitive == Primitive::kBroadcast && view.operands[0] == id &&
                                view.shape == step.domain;
      if (use.step == index && use.operand != id && !is_stretched) return false;
    }
    if (node.shape == step.domain) return IsPointwise(node.primitive) && WalksAlike(id, step);
    const Dims axes = DifferingAxes(node.shape, step.domain);
    return (step.axes.empty() || step.axes == axes) &&
           Contains(axes, InnermostAxis(step.domain, step.order)) &&
           (IsPointwise(node.primitive) || WalksAlike(id, step));
  }

  // A later step that reduces the same domain over the same axes, which the node can join so that
  // both take one walk.
  std::optional<size_t> FindSibling(NodeId id, size_t first_candidate) const {
    if (!IsReduction(graph_[id].primitive)) return std::nullopt;
    first_candidate =
        std::max(first_candidate, steps_.size() - std::min(steps_.size(), kSiblingReach));
    for (size_t index = steps_.size(); index-- > first_candidate;) {
      const Step& step = steps_[index];
      if (IsOpen(step) && step.axes == graph_[id].as<ReducedAxes>().axes && WalksAlike(id, step))
        return index;
      // Moving the reduction past a product would keep a large operand alive, and out of the cache.
      const bool is_large = MayBeLarge(BytesOf(DomainOf(id), graph_[id].dtype));
      if (is_large && !IsLoop(graph_[step.members[0]].primitive)) break;
    }
    return std::nullopt;
  }

  void Join(NodeId id, size_t index, bool is_stored) {
    Step& step = steps_[index];
    step.members.push_back(id);
    if (is_stored) step.stored.push_back(id);
    if (graph_[id].shape != step.domain) step.axes = DifferingAxes(graph_[id].shape, step.domain);
    for (const NodeId operand : graph_[id].operands) {
      uses_[graph_.Viewed(operand)].push_back({index, operand});
    }
  }

  const Layout& layout_;
  const Graph& graph_;
  std::vector<std::vector<Use>> uses_;
  std::vector<Step> steps_;  // The last to run comes first.
};

}  // namespace

std::vector<Step> Fuse(const Layout& layout) { return Fuser(layout).Run(); }

void KeepCostlyValues(Step& step, Layout& layout) {
  const std::vector<int> stages = StagesOf(layout.graph, step);
  std::map<NodeId, uint64_t> needed_in;  // A bit for each stage that needs the node.
  for (size_t i = step.members.size(); i-- > 0;) {
    const NodeId id = step.members[i];
    const Node& node = layout.graph[id];
    uint64_t computed_in = needed_in[id];
    if (IsReduction(node.primitive)) {
      computed_in = uint64_t{1} << (stages[i] - 1);
    } else if (node.shape != step.domain) {
      continue;
    } else if (std::ranges::count(step.stored, id) != 0) {
      computed_in = uint64_t{1} << stages[i];
    } else if (!IsCheap(node.primitive) && std::popcount(computed_in) > 1) {
      const Shape row = Collapsed(step.domain, DifferingAxes(Collapsed(step.domain, step.axes),
                                                             Shape(step.domain.size(), 1)));
      layout.placements[id].strides = DenseStrides(row, step.order);
      step.stored.push_back(id);
      step.kept.push_back(id);
      computed_in = uint64_t{1} << stages[i];
    }
    for (const NodeId operand : node.operands) needed_in[operand] |= computed_in;
  }
  std::ranges::sort(step.stored);
}

bool OverwritesInput(const Layout& layout, const Step& step) {
  return std::ranges::any_of(step.stored, [&](NodeId id) {
    const auto port = layout.ports.find(id);
    return port != layout.ports.end() && port->second.overwrites_input;
  });
}

NodeId MemberBehind(const Graph& graph, const Step& step, NodeId operand) {
  if (graph[operand].primitive == Primitive::kBroadcast) operand = graph[operand].operands[0];
  return std::ranges::binary_search(step.members, operand) ? operand : -1;
}

std::vector<int> StagesOf(const Graph& graph, const Step& step) {
  std::vector<int> stages;
  for (const NodeId id : step.members) {
    int stage = 0;
    for (const NodeId operand : graph[id].operands) {
      const auto member = std::ranges::find(step.members, MemberBehind(graph, step, operand));
      if (member != step.members.end())
        stage = std::max(stage, stages[member - step.members.begin()]);
    }
    stages.push_back(IsReduction(graph[id].primitive) ? stage + 1 : stage);
  }
  return stages;
}

std::string Dump(const std::vector<Step>& steps) {
  std::string text;
  for (const Step& step : steps) {
    absl::StrAppend(&text, step.tile_loop ? "tiles" : Text(step.domain));
    if (!step.axes.empty()) {
      absl::StrAppend(&text, step.reduces_columns() ? " columns " : " rows ", Text(step.axes));
    }
    absl::StrAppend(&text, ": %", absl::StrJoin(step.members, " %"), " stores %",
                    absl::StrJoin(step.stored, " %"), "\n");
  }
  return text;
}

}  // namespace sotd::compiler
