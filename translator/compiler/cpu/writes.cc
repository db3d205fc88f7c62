#include "translator/compiler/cpu/writes.h"

#include <algorithm>
#include <vector>

#include "translator/compiler/cpu/tuning.h"

namespace sotd::compiler {

std::map<NodeId, NodeId> GroupWrites(const Layout& layout,
                                     absl::FunctionRef<bool(NodeId)> can_share) {
  const Graph& graph = layout.graph;
  std::map<NodeId, NodeId> parents;  // A forest, in which a later write is nearer the root.
  std::map<NodeId, size_t> sizes;    // By root.
  const auto root_of = [&](NodeId write) {
    while (parents.at(write) != write) write = parents.at(write);
    return write;
  };
  std::map<NodeId, NodeId> last_writes;  // For each pointwise node, the last that it leads to.
  for (NodeId write = graph.size() - 1; write >= 0; --write) {
    if (!layout.OverwritesInput(write)) continue;
    parents[write] = write;
    sizes[write] = 1;
    if (!can_share(write)) continue;
    for (std::vector<NodeId> pending = graph[write].operands; !pending.empty();) {
      const NodeId next = pending.back();
      pending.pop_back();
      if (!IsPointwise(graph[next].primitive)) continue;
      const auto [other, is_new] = last_writes.try_emplace(next, write);
      const auto [earlier, later] = std::minmax({root_of(write), root_of(other->second)});
      if (is_new) {
        pending.insert(pending.end(), graph[next].operands.begin(), graph[next].operands.end());
      } else if (earlier != later && sizes[earlier] + sizes[later] <= kMostFusedWrites) {
        parents[earlier] = later;
        sizes[later] += sizes[earlier];
      }
    }
  }
  for (auto& [write, parent] : parents) parent = root_of(write);
  return parents;
}

}  // namespace sotd::compiler
