#pragma once

// Comes after layout. It groups pointwise nodes and reductions into nests of loops, whose inner
// values stay in registers, and gives each other node a step of its own:
//
//   m = max x; e = exp (x - m); y = e / sum e    is one step that takes a row at a time

#include <memory>
#include <string>
#include <vector>

#include "translator/compiler/cpu/layout.h"

namespace sotd::compiler {

struct TileLoop;

// One task: a nest of loops that computes many nodes, or a single node of any other kind.
//
// A nest walks `domain`. Its members have that shape, or are *row values*, with size 1 on `axes`.
// If the innermost axis is among those, it takes a row at a time, in as many stages as there are
// reductions in a chain. Otherwise it reduces columns, and no member uses a reduction.
struct Step {
  std::vector<NodeId> members;  // In the order of the graph.
  std::vector<NodeId> stored;   // The members that go to memory.
  std::vector<NodeId> kept;     // Those of them that live for only one row.
  Shape domain;
  Dims order;
  Dims axes;
  // If set, the step stands for several, and has only their `members` and `stored`.
  std::shared_ptr<const TileLoop> tile_loop;

  bool reduces_columns() const {
    return !axes.empty() && !Contains(axes, InnermostAxis(domain, order));
  }
};

// Returns the steps in the order in which they run.
std::vector<Step> Fuse(const Layout& layout);

// A costly value that two stages need waits in a buffer of one row. Cheap ones are recomputed.
void KeepCostlyValues(Step& step, Layout& layout);

// Such a step must stay after all that read the input.
bool OverwritesInput(const Layout& layout, const Step& step);

// The member whose value `operand` has within a step: itself, or what it broadcasts. Else -1.
NodeId MemberBehind(const Graph& graph, const Step& step, NodeId operand);

// The first stage in which the value of each member is known, by its position in `members`.
std::vector<int> StagesOf(const Graph& graph, const Step& step);

std::string Dump(const std::vector<Step>& steps);

}  // namespace sotd::compiler
