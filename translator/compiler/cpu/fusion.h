#pragma once

// Loop fusion: groups pointwise nodes and reductions into loop nests, whose inner values stay in
// registers, and gives each other node a cluster of its own. It runs after layout and before
// tiling.
//
//   m = max x; e = exp (x - m); y = e / sum e    is one cluster that takes a row at a time
//
// A gather may join the nest that uses it. Its table and indices stay in memory.
//
// The clusters that overwrite inputs run last. Writes that have pointwise work in common share one:
//
//   m = 0.9 * m + g; w = w - m                   reads and writes each element of m and w once

#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "translator/compiler/cpu/layout.h"

namespace sotd::compiler {

struct BandLoop;
struct TileLoop;

// A nest that runs inside the kernel of the cluster before it. See epilogues.h.
struct Epilogue {
  NodeId producer = 0;
  // The innermost axes of the nest among the rows of the producer's result, or -1, and its columns.
  int64_t row_axis = -1;
  int64_t column_axis = -1;
};

// What runs as a unit: a loop nest that computes many nodes, or a single node of any other kind.
//
// A nest walks `domain`, with its axes in `order`, and reduces over `axes`. Its members have the
// domain's shape, or are *row values*, which have size 1 on `axes`. If the innermost axis is
// reduced, the nest takes a row at a time, and walks it once for each *sweep*: softmax needs one
// for the maximum, one for the sum and one for the quotients. Otherwise the nest reduces columns,
// and no member uses the result of a reduction.
struct Cluster {
  std::vector<NodeId> members;  // In the order of the graph.
  std::vector<NodeId> stored;   // The members that go to memory.
  std::vector<NodeId>
      kept;  // Those of them that are kept only from one sweep of a row to the next.
  Shape domain;
  Dims order;
  Dims axes;
  // If one is set, the cluster is a loop over several others, and has only `members` and `stored`.
  std::shared_ptr<const TileLoop> tile_loop;
  std::shared_ptr<const BandLoop> band_loop;
  std::optional<Epilogue> epilogue;

  // Its only member, or the last of a nest, which tells that it is one.
  NodeId root() const { return members.back(); }
  bool is_compound() const { return tile_loop || band_loop; }
  bool reduces_columns() const {
    return !axes.empty() && !Contains(axes, InnermostAxis(domain, order));
  }
};

// Whether the node is a copy that changes the innermost axis, by more than a few elements. It has a
// kernel of its own.
bool Transposes(const Layout& layout, NodeId id);

// Whether it is a nest that has a gather among its members.
bool LooksUp(const Graph& graph, const Cluster& cluster);

// Returns the clusters in the order in which they run.
std::vector<Cluster> Fuse(const Layout& layout);

// A costly value that two sweeps need waits in a buffer of one row. Cheap ones are recomputed.
void KeepCostlyValues(Cluster& cluster, const Graph& graph);

// Whether the cluster writes to an input of the program. It must then stay after all other readers
// of that.
bool OverwritesInput(const Layout& layout, const Cluster& cluster);

// The member whose value `operand` has within a cluster: itself, or what it broadcasts. Else -1.
NodeId MemberBehind(const Graph& graph, const Cluster& cluster, NodeId operand);

// What the nest reads from memory, and what it stores.
std::set<NodeId> ArraysOfNest(const Graph& graph, const Cluster& nest);

// The first sweep in which the value of each member is known, by its position in `members`.
std::vector<int> SweepsOf(const Graph& graph, const Cluster& cluster);

std::string Dump(const std::vector<Cluster>& clusters);

}  // namespace sotd::compiler
