#include "translator/compiler/cpu/verifier.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <utility>

#include "base/status_macros.h"
#include "translator/compiler/ir/verifier.h"

namespace sotd::compiler {
namespace {

// The offsets of the node's first and last element in memory, if those are constants.
std::optional<std::pair<int64_t, int64_t>> ReachOf(const Layout& layout, NodeId id) {
  const auto& [owner, offset, strides] = layout.placements[id];
  if (!offset.is_constant()) return std::nullopt;
  std::pair reach = {offset.hint(), offset.hint()};
  for (size_t axis = 0; axis < strides.size(); ++axis) {
    const Size span = (layout.graph[id].shape[axis] - 1) * strides[axis];
    if (!span.is_constant()) return std::nullopt;
    (span.hint() < 0 ? reach.first : reach.second) += span.hint();
  }
  return reach;
}

bool LeavesItsBuffer(const Layout& layout, NodeId id) {
  const auto own = ReachOf(layout, id);
  const auto room = ReachOf(layout, layout.placements[id].owner);
  return own && room && CountOf(layout.graph[id].shape) != 0 &&
         (own->first < room->first || own->second > room->second);
}

}  // namespace

absl::Status Verify(const Layout& layout) {
  const Graph& graph = layout.graph;
  RETURN_IF_ERROR(Verify(graph));
  if (layout.placements.size() != graph.nodes.size())
    return absl::InternalError("a node has no place");
  for (NodeId id = 0; id < graph.size(); ++id) {
    const auto& [owner, offset, strides] = layout.placements[id];
    if (IsMarker(graph[id].primitive)) return Flaw(graph, id, "has outlived the gradients");
    if (owner < 0 || owner >= graph.size() || strides.size() != graph[id].shape.size()) {
      return Flaw(graph, id, "has no proper place");
    }
  }
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (LeavesItsBuffer(layout, id)) return Flaw(graph, id, "leaves its buffer");
  }
  return absl::OkStatus();
}

absl::Status Verify(const Layout& layout, const std::vector<Cluster>& clusters) {
  const Graph& graph = layout.graph;
  RETURN_IF_ERROR(Verify(layout));
  std::vector<bool> is_stored(graph.size());
  const auto is_in_memory = [&](NodeId id) {
    return IsSource(graph[graph.Viewed(id)].primitive) || is_stored[graph.Viewed(id)];
  };
  const std::map<NodeId, NodeId> overwriters = layout.Overwriters();
  const auto is_overwritten = [&](NodeId id) {
    const auto overwriter = overwriters.find(layout.placements[id].owner);
    return overwriter != overwriters.end() && is_stored[overwriter->second];
  };
  for (const Cluster& cluster : clusters) {
    const std::set<NodeId> members(cluster.members.begin(), cluster.members.end());
    for (const NodeId id : cluster.members) {
      for (const NodeId operand : graph[id].operands) {
        // A nest has only the current element of a member, but a loop over clusters has a whole
        // part.
        const bool is_at_hand =
            cluster.is_compound()
                ? members.contains(graph.Viewed(operand))
                : IsLoop(graph[id].primitive) && MemberBehind(graph, cluster, operand) >= 0;
        if (!is_at_hand && !is_in_memory(operand)) return Flaw(graph, id, "runs before an operand");
        if (is_overwritten(operand)) return Flaw(graph, id, "runs after its input is overwritten");
      }
    }
    for (const NodeId id : cluster.stored) is_stored[id] = true;
  }
  for (const NodeId id : graph.outputs) {
    if (!is_in_memory(id)) return Flaw(graph, id, "is never stored");
  }
  return absl::OkStatus();
}

absl::Status Verify(const Layout& layout, const std::vector<Cluster>& clusters,
                    const MemoryPlan& memory) {
  RETURN_IF_ERROR(Verify(layout, clusters));
  if (!IsConstant(memory.scratch_bytes)) return absl::OkStatus();
  const std::vector<size_t> last_touches = LastTouches(layout, clusters);
  std::map<NodeId, std::pair<int64_t, int64_t>> live;  // Where each buffer begins and ends.
  for (size_t index = 0; index < clusters.size(); ++index) {
    std::erase_if(live, [&](const auto& entry) { return last_touches[entry.first] < index; });
    const auto is_free = [&](int64_t begin, int64_t end) {
      return end <= memory.scratch_bytes && std::ranges::none_of(live, [&](const auto& other) {
               return begin < other.second.second && other.second.first < end;
             });
    };
    for (const NodeId id : clusters[index].stored) {
      const NodeId owner = layout.placements[id].owner;
      const auto offset = memory.offsets.find(owner);
      if (offset == memory.offsets.end() || live.contains(owner)) continue;
      const int64_t begin = offset->second;
      const int64_t end = begin + BytesOfOwner(layout, owner).hint();
      if (!is_free(begin, end)) return Flaw(layout.graph, id, "has no memory of its own");
      live[owner] = {begin, end};
    }
    if (const auto transient = memory.transients.find(clusters[index].root());
        transient != memory.transients.end()) {
      const auto [offset, bytes] = transient->second;
      if (!is_free(offset, offset + bytes)) {
        return Flaw(layout.graph, transient->first, "has no transient memory of its own");
      }
    }
  }
  return absl::OkStatus();
}

}  // namespace sotd::compiler
