#pragma once

// Loop fusion: groups pointwise nodes and reductions into loop nests, whose inner values stay in
// registers, and gives each other node a step of its own. It runs after layout and before tiling.
//
//   m = max x; e = exp (x - m); y = e / sum e    is one step that takes a row at a time

#include <memory>
#include <string>
#include <vector>

#include "translator/compiler/cpu/layout.h"

namespace sotd::compiler {

struct TileLoop;

// A loop nest that computes many nodes, or a single node of any other kind.
//
// A nest walks `domain`, with its axes in `order`, and reduces over `axes`. Its members have the
// domain's shape, or are *row values*, which have size 1 on `axes`. If the innermost axis is
// reduced, the nest takes a row at a time, and walks it once for each *stage*: softmax needs one
// for the maximum, one for the sum and one for the quotients. Otherwise the nest reduces columns,
// and no member uses the result of a reduction.
struct Step {
  std::vector<NodeId> members;  // In the order of the graph.
  std::vector<NodeId> stored;   // The members that go to memory.
  std::vector<NodeId>
      kept;  // Those of them that are kept only from one stage of a row to the next.
  Shape domain;
  Dims order;
  Dims axes;
  // If set, the step is a tile loop over several steps, and has only their `members` and `stored`.
  std::shared_ptr<const TileLoop> tile_loop;

  bool reduces_columns() const {
    return !axes.empty() && !Contains(axes, InnermostAxis(domain, order));
  }
};

// Returns the steps in the order in which they run.
std::vector<Step> Fuse(const Layout& layout);

// A costly value that two stages need waits in a buffer of one row. Cheap ones are recomputed.
void KeepCostlyValues(Step& step, Layout& layout);

// Whether the step writes to an input of the program. It must then stay after all readers of that.
bool OverwritesInput(const Layout& layout, const Step& step);

// The member whose value `operand` has within a step: itself, or what it broadcasts. Else -1.
NodeId MemberBehind(const Graph& graph, const Step& step, NodeId operand);

// The first stage in which the value of each member is known, by its position in `members`.
std::vector<int> StagesOf(const Graph& graph, const Step& step);

std::string Dump(const std::vector<Step>& steps);

}  // namespace sotd::compiler
