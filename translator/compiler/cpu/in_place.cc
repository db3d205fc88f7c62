#include "translator/compiler/cpu/in_place.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>

#include "translator/compiler/cpu/memory.h"

namespace sotd::compiler {
namespace {

// Whether the cluster visits each element of its domain once.
bool IsOnePass(const Graph& graph, const Cluster& cluster) {
  if (cluster.is_compound() || !IsLoop(graph[cluster.root()].primitive)) return false;
  const std::vector<int> sweeps = SweepsOf(graph, cluster);
  for (size_t i = 0; i < sweeps.size(); ++i) {
    if (sweeps[i] > (IsReduction(graph[cluster.members[i]].primitive) ? 1 : 0)) return false;
  }
  return true;
}

// Whether the cluster has read all that it needs of an element of `owner` by the time that it
// stores the same element of `result`.
bool CanOverwrite(const Layout& layout, const Cluster& cluster, NodeId owner, NodeId result) {
  const Graph& graph = layout.graph;
  if (graph[owner].dtype != graph[result].dtype ||
      layout.DTypeOf(owner) != layout.DTypeOf(result) ||
      CountOf(graph[owner].shape) != CountOf(graph[result].shape)) {
    return false;
  }
  const auto lies_there = [&](NodeId id) { return layout.placements[id].owner == owner; };
  if (cluster.epilogue &&
      std::ranges::any_of(graph[cluster.epilogue->producer].operands, lies_there))
    return false;
  std::optional<NodeId> view;
  std::set<NodeId> derived;
  for (const NodeId id : cluster.members) {
    for (const NodeId operand : graph[id].operands) {
      if (lies_there(operand)) {
        if (view.value_or(operand) != operand || !IsLoop(graph[id].primitive)) return false;
        view = operand;
      }
      if (view == operand || derived.contains(operand)) derived.insert(id);
    }
  }
  return view && derived.contains(result) && layout.placements[*view].offset == 0 &&
         layout.placements[*view].strides == layout.placements[result].strides;
}

}  // namespace

void ComputeInPlace(Layout& layout, const std::vector<Cluster>& clusters) {
  const Graph& graph = layout.graph;
  const std::vector<size_t> last_touches = LastTouches(layout, clusters);
  std::set<NodeId> temporaries;    // Those of earlier clusters.
  std::map<NodeId, NodeId> moved;  // From the old owner to the new.
  for (size_t index = 0; index < clusters.size(); ++index) {
    const Cluster& cluster = clusters[index];
    std::erase_if(temporaries, [&](NodeId owner) { return last_touches[owner] < index; });
    const bool is_eligible = IsOnePass(graph, cluster) && !OverwritesInput(layout, cluster);
    for (const NodeId result : cluster.stored) {
      if (!is_eligible || layout.placements[result].owner != result ||
          graph[result].shape != cluster.domain) {
        continue;
      }
      const auto can_overwrite = [&](NodeId owner) {
        return last_touches[owner] == index && CanOverwrite(layout, cluster, owner, result);
      };
      // What an epilogue's producer has just written is in the nearest cache.
      auto dying = temporaries.find(cluster.epilogue ? cluster.epilogue->producer : -1);
      if (dying == temporaries.end() || !can_overwrite(*dying))
        dying = std::ranges::find_if(temporaries, can_overwrite);
      if (dying == temporaries.end()) continue;
      moved[*dying] = result;
      temporaries.erase(dying);
    }
    for (const NodeId id : cluster.stored) {
      if (layout.placements[id].owner == id && !layout.ports.contains(id)) temporaries.insert(id);
    }
  }
  for (Placement& placement : layout.placements) {
    while (moved.contains(placement.owner)) placement.owner = moved[placement.owner];
  }
}

}  // namespace sotd::compiler
