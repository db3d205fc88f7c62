// Goes from the last node to the first. A node joins the first cluster that uses it if it can, so
// it is computed as late as possible, and every cluster runs before those that were made earlier.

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
#include "translator/compiler/cpu/writes.h"

namespace sotd::compiler {
namespace {

// How many clusters back a reduction looks for one that walks the same elements.
constexpr size_t kSiblingReach = 6;

struct Use {
  size_t cluster = 0;
  NodeId operand = 0;  // The node itself, or a view of it.
  bool needs_memory = false;
};

class Fuser {
 public:
  explicit Fuser(const Layout& layout)
      : layout_(layout),
        graph_(layout.graph),
        uses_(graph_.size()),
        overwriters_(layout.Overwriters()) {}

  std::vector<Cluster> Run() && {
    const std::map<NodeId, NodeId> groups = GroupWrites(layout_, [&](NodeId id) {
      return IsLoop(graph_[id].primitive) && !Transposes(layout_, id);
    });
    for (NodeId id = graph_.size() - 1; id >= 0; --id) {
      const Primitive primitive = graph_[id].primitive;
      if (layout_.OverwritesInput(id)) {
        ScheduleWrite(id, groups.at(id));
      } else if (!IsSource(primitive) && !IsView(primitive)) {
        Schedule(id);
      }
    }
    std::ranges::reverse(clusters_);
    for (Cluster& cluster : clusters_) {
      std::ranges::reverse(cluster.members);
      std::ranges::reverse(cluster.stored);
    }
    return std::move(clusters_);
  }

 private:
  // The last write of a group opens its cluster.
  void ScheduleWrite(NodeId id, NodeId last) {
    if (id == last) {
      clusters_.push_back({.domain = graph_[id].shape, .order = layout_.LoopOrder(id)});
      write_cluster_count_ = clusters_.size();
    }
    write_clusters_[id] = id == last ? clusters_.size() - 1 : write_clusters_.at(last);
    Join(id, write_clusters_[id], /*is_stored=*/true);
  }

  // Whether the node, in that cluster, would read its operands before they are overwritten.
  bool ReadsInTime(NodeId id, size_t index) const {
    return std::ranges::all_of(graph_[id].operands, [&](NodeId operand) {
      const Placement& read = layout_.placements[operand];
      const auto overwriter = overwriters_.find(read.owner);
      if (overwriter == overwriters_.end()) return true;
      const size_t writing = write_clusters_.at(overwriter->second);
      const bool is_same_element =
          read.offset == 0 && read.strides == layout_.placements[overwriter->second].strides;
      return writing < index || (writing == index && is_same_element);
    });
  }

  void Schedule(NodeId id) {
    std::set<size_t> users;
    for (const Use& use : uses_[id]) users.insert(use.cluster);
    const bool is_output = layout_.ports.contains(id);
    const auto can_join = [&](size_t cluster) { return CanJoinUser(id, cluster); };
    if (!is_output && IsWorthRepeating(id) && std::ranges::all_of(users, can_join)) {
      for (const size_t cluster : users) Join(id, cluster, /*is_stored=*/false);
    } else if (!users.empty() && can_join(*users.rbegin())) {
      Join(id, *users.rbegin(), is_output || users.size() > 1);
    } else {
      const std::optional<size_t> sibling =
          FindSibling(id, users.empty() ? 0 : *users.rbegin() + 1);
      if (!sibling) clusters_.push_back({.domain = DomainOf(id), .order = layout_.LoopOrder(id)});
      Join(id, sibling.value_or(clusters_.size() - 1), /*is_stored=*/true);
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

  // Whether the cluster can take more members.
  bool IsOpen(const Cluster& cluster) const {
    const NodeId first = cluster.members[0];
    return IsLoop(graph_[first].primitive) && !Transposes(layout_, first) &&
           cluster.members.size() < kMostFusedNodes;
  }

  bool WalksAlike(NodeId id, const Cluster& cluster) const {
    return DomainOf(id) == cluster.domain && InnermostAxis(cluster.domain, layout_.LoopOrder(id)) ==
                                                 InnermostAxis(cluster.domain, cluster.order);
  }

  // A nest with one double in it computes all in doubles, and their functions are much slower.
  bool WouldWidenCostlyFloats(NodeId id, const Cluster& cluster) const {
    const auto is_double = [&](NodeId each) { return graph_[each].dtype == DType::kFloat64; };
    const auto has_doubles = [&](NodeId each) {
      return is_double(each) || std::ranges::any_of(graph_[each].operands, is_double);
    };
    const auto is_costly_float = [&](NodeId each) {
      return graph_[each].dtype == DType::kFloat32 && IsPointwise(graph_[each].primitive) &&
             !IsCheap(graph_[each].primitive) && !has_doubles(each);
    };
    return has_doubles(id)
               ? std::ranges::any_of(cluster.members, is_costly_float)
               : is_costly_float(id) && std::ranges::any_of(cluster.members, has_doubles);
  }

  // A gather's own kernel asks ahead for the short rows of a large table, which a nest cannot.
  bool IsWorthLookingUp(NodeId id) const {
    const Node& node = graph_[id];
    if (node.primitive != Primitive::kGather || !sir::IsFloat(node.dtype)) return false;
    const Shape& table = graph_[node.operands[0]].shape;
    const int64_t rows = Typical(table[node.as<Axis>().axis]);
    const int64_t bytes = Typical(BytesOf(table, node.dtype));
    return bytes < kUncachedTableBytes || bytes / rows >= kLongRowBytes;
  }

  bool CanJoinUser(NodeId id, size_t index) const {
    const Cluster& cluster = clusters_[index];
    const Node& node = graph_[id];
    const bool looks_up =
        IsWorthLookingUp(id) && index >= write_cluster_count_ && node.shape == cluster.domain;
    if ((!IsLoop(node.primitive) && !looks_up) || !IsOpen(cluster) || Transposes(layout_, id) ||
        WouldWidenCostlyFloats(id, cluster))
      return false;
    // A second sweep would find the input overwritten.
    if (index < write_cluster_count_ &&
        (DomainOf(id) != cluster.domain || IsReduction(node.primitive) || !ReadsInTime(id, index)))
      return false;
    for (const Use& use : uses_[id]) {
      const Node& view = graph_[use.operand];
      const bool is_stretched = view.primitive == Primitive::kBroadcast && view.operands[0] == id &&
                                view.shape == cluster.domain;
      if (use.cluster == index && (use.needs_memory || (use.operand != id && !is_stretched)))
        return false;
    }
    if (node.shape == cluster.domain)
      return !IsReduction(node.primitive) && WalksAlike(id, cluster);
    const Dims axes = DifferingAxes(node.shape, cluster.domain);
    return (cluster.axes.empty() || cluster.axes == axes) &&
           Contains(axes, InnermostAxis(cluster.domain, cluster.order)) &&
           (IsPointwise(node.primitive) || WalksAlike(id, cluster));
  }

  // A later cluster that reduces the same domain over the same axes, which the node can join so
  // that both take one walk.
  std::optional<size_t> FindSibling(NodeId id, size_t first_candidate) const {
    if (!IsReduction(graph_[id].primitive)) return std::nullopt;
    first_candidate = std::max({first_candidate, write_cluster_count_,
                                clusters_.size() - std::min(clusters_.size(), kSiblingReach)});
    for (size_t index = clusters_.size(); index-- > first_candidate;) {
      const Cluster& cluster = clusters_[index];
      if (IsOpen(cluster) && cluster.axes == graph_[id].as<ReducedAxes>().axes &&
          WalksAlike(id, cluster))
        return index;
      // Moving the reduction past a product would keep a large operand alive, and out of the cache.
      const bool is_large = MayBeLarge(BytesOf(DomainOf(id), graph_[id].dtype));
      if (is_large && !IsLoop(graph_[cluster.members[0]].primitive)) break;
    }
    return std::nullopt;
  }

  void Join(NodeId id, size_t index, bool is_stored) {
    Cluster& cluster = clusters_[index];
    cluster.members.push_back(id);
    if (is_stored) cluster.stored.push_back(id);
    if (graph_[id].shape != cluster.domain)
      cluster.axes = DifferingAxes(graph_[id].shape, cluster.domain);
    for (const NodeId operand : graph_[id].operands) {
      uses_[graph_.Viewed(operand)].push_back({index, operand, !IsLoop(graph_[id].primitive)});
    }
  }

  const Layout& layout_;
  const Graph& graph_;
  std::vector<std::vector<Use>> uses_;
  std::vector<Cluster> clusters_;            // The last to run comes first.
  std::map<NodeId, NodeId> overwriters_;     // See Layout::Overwriters.
  std::map<NodeId, size_t> write_clusters_;  // The cluster of each node that overwrites an input.
  size_t write_cluster_count_ = 0;           // Those come first in `clusters_`.
};

}  // namespace

bool LooksUp(const Graph& graph, const Cluster& cluster) {
  return IsLoop(graph[cluster.root()].primitive) &&
         std::ranges::any_of(cluster.members,
                             [&](NodeId id) { return graph[id].primitive == Primitive::kGather; });
}

bool Transposes(const Layout& layout, NodeId id) {
  const Node& node = layout.graph[id];
  if (node.primitive != Primitive::kCopy || !sir::IsFloat(node.dtype)) return false;
  const int64_t axis = InnermostAxis(node.shape, layout.LoopOrder(id));
  const Shape& source = layout.placements[node.operands[0]].strides;
  return axis >= 0 && Typical(source[axis]) > kNearStride && std::ranges::count(source, 1) != 0;
}

std::vector<Cluster> Fuse(const Layout& layout) { return Fuser(layout).Run(); }

void KeepCostlyValues(Cluster& cluster, const Graph& graph) {
  const std::vector<int> sweeps = SweepsOf(graph, cluster);
  std::map<NodeId, uint64_t> needed_in;  // A bit for each sweep that needs the node.
  for (size_t i = cluster.members.size(); i-- > 0;) {
    const NodeId id = cluster.members[i];
    const Node& node = graph[id];
    uint64_t computed_in = needed_in[id];
    if (IsReduction(node.primitive)) {
      computed_in = uint64_t{1} << (sweeps[i] - 1);
    } else if (node.shape != cluster.domain) {
      continue;
    } else if (std::ranges::count(cluster.stored, id) != 0) {
      computed_in = uint64_t{1} << sweeps[i];
    } else if (!IsCheap(node.primitive) && std::popcount(computed_in) > 1) {
      cluster.stored.push_back(id);
      cluster.kept.push_back(id);
      computed_in = uint64_t{1} << sweeps[i];
    }
    for (const NodeId operand : node.operands) needed_in[operand] |= computed_in;
  }
  std::ranges::sort(cluster.stored);
}

bool OverwritesInput(const Layout& layout, const Cluster& cluster) {
  return std::ranges::any_of(cluster.stored, [&](NodeId id) { return layout.OverwritesInput(id); });
}

NodeId MemberBehind(const Graph& graph, const Cluster& cluster, NodeId operand) {
  if (graph[operand].primitive == Primitive::kBroadcast) operand = graph[operand].operands[0];
  return std::ranges::binary_search(cluster.members, operand) ? operand : -1;
}

std::set<NodeId> ArraysOfNest(const Graph& graph, const Cluster& nest) {
  std::set<NodeId> arrays(nest.stored.begin(), nest.stored.end());
  for (const NodeId id : nest.members) {
    for (const NodeId operand : graph[id].operands) {
      if (MemberBehind(graph, nest, operand) < 0) arrays.insert(operand);
    }
  }
  return arrays;
}

std::vector<int> SweepsOf(const Graph& graph, const Cluster& cluster) {
  std::vector<int> sweeps;
  for (const NodeId id : cluster.members) {
    int sweep = 0;
    for (const NodeId operand : graph[id].operands) {
      const auto member = std::ranges::find(cluster.members, MemberBehind(graph, cluster, operand));
      if (member != cluster.members.end())
        sweep = std::max(sweep, sweeps[member - cluster.members.begin()]);
    }
    sweeps.push_back(IsReduction(graph[id].primitive) ? sweep + 1 : sweep);
  }
  return sweeps;
}

std::string Dump(const std::vector<Cluster>& clusters) {
  std::string text;
  for (const Cluster& cluster : clusters) {
    absl::StrAppend(&text, cluster.tile_loop   ? "tiles"
                           : cluster.band_loop ? "bands"
                                               : Text(cluster.domain));
    if (cluster.epilogue) absl::StrAppend(&text, " after %", cluster.epilogue->producer);
    if (!cluster.axes.empty()) {
      absl::StrAppend(&text, cluster.reduces_columns() ? " columns " : " rows ",
                      Text(cluster.axes));
    }
    absl::StrAppend(&text, ": %", absl::StrJoin(cluster.members, " %"), " stores %",
                    absl::StrJoin(cluster.stored, " %"), "\n");
  }
  return text;
}

}  // namespace sotd::compiler
