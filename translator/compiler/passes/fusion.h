#pragma once

#include <string>
#include <vector>

#include "translator/compiler/passes/layout.h"

namespace sotd::compiler {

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

  bool reduces_columns() const {
    return !axes.empty() && !Contains(axes, InnermostAxis(domain, order));
  }
};

// Returns the steps in the order in which they run. A node that lives for only one row gets a
// placement of that size.
std::vector<Step> Fuse(Layout& layout);

// The member whose value `operand` has within a step: itself, or what it broadcasts. Else -1.
NodeId MemberBehind(const Graph& graph, const Step& step, NodeId operand);

// The first stage in which the value of each member is known, by its position in `members`.
std::vector<int> StagesOf(const Graph& graph, const Step& step);

std::string Dump(const std::vector<Step>& steps);

}  // namespace sotd::compiler
