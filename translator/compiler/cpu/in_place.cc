#include "translator/compiler/cpu/in_place.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>

#include "translator/compiler/cpu/memory.h"

namespace sotd::compiler {
namespace {

// Whether the step visits each element of its domain once.
bool IsOnePass(const Graph& graph, const Step& step) {
  if (step.tile_loop || !IsLoop(graph[step.members[0]].primitive)) return false;
  const std::vector<int> stages = StagesOf(graph, step);
  for (size_t i = 0; i < stages.size(); ++i) {
    if (stages[i] > (IsReduction(graph[step.members[i]].primitive) ? 1 : 0)) return false;
  }
  return true;
}

// Whether the step has read all that it needs of an element of `owner` by the time that it stores
// the same element of `result`.
bool CanOverwrite(const Layout& layout, const Step& step, NodeId owner, NodeId result) {
  const Graph& graph = layout.graph;
  if (graph[owner].dtype != graph[result].dtype ||
      layout.DTypeOf(owner) != layout.DTypeOf(result) ||
      CountOf(graph[owner].shape) != CountOf(graph[result].shape)) {
    return false;
  }
  std::optional<NodeId> view;
  std::set<NodeId> derived;
  for (const NodeId id : step.members) {
    for (const NodeId operand : graph[id].operands) {
      if (layout.placements[operand].owner == owner) {
        if (view.value_or(operand) != operand) return false;
        view = operand;
      }
      if (view == operand || derived.contains(operand)) derived.insert(id);
    }
  }
  return view && derived.contains(result) && layout.placements[*view].offset == 0 &&
         layout.placements[*view].strides == layout.placements[result].strides;
}

}  // namespace

void ComputeInPlace(Layout& layout, const std::vector<Step>& steps) {
  const Graph& graph = layout.graph;
  const std::vector<size_t> last_touches = LastTouches(layout, steps);
  std::set<NodeId> temporaries;    // Those of earlier steps.
  std::map<NodeId, NodeId> moved;  // From the old owner to the new.
  for (size_t index = 0; index < steps.size(); ++index) {
    const Step& step = steps[index];
    std::erase_if(temporaries, [&](NodeId owner) { return last_touches[owner] < index; });
    const bool is_eligible = IsOnePass(graph, step) && !OverwritesInput(layout, step);
    for (const NodeId result : step.stored) {
      if (!is_eligible || layout.placements[result].owner != result ||
          graph[result].shape != step.domain) {
        continue;
      }
      const auto dying = std::ranges::find_if(temporaries, [&](NodeId owner) {
        return last_touches[owner] == index && CanOverwrite(layout, step, owner, result);
      });
      if (dying == temporaries.end()) continue;
      moved[*dying] = result;
      temporaries.erase(dying);
    }
    for (const NodeId id : step.stored) {
      if (layout.placements[id].owner == id && !layout.ports.contains(id)) temporaries.insert(id);
    }
  }
  for (Placement& placement : layout.placements) {
    while (moved.contains(placement.owner)) placement.owner = moved[placement.owner];
  }
}

}  // namespace sotd::compiler
