#pragma once

// Part of partitioning. It cuts a region's backward into autograd nodes, one for each boundary.
// Every op must belong to exactly one node, so that Paddle's engine runs the same gradient rules
// and hooks as in eager mode, whichever outputs the caller differentiates. Going from the last op
// to the first, a value becomes a boundary if it escapes with a gradient, if gradients reach it
// from two boundaries, if it ends a stage (see stages.h), or if a gradient would pass into a freed
// tape:
//
//   h = exp x; a = h * 2; b = h * 3; return a, b    has the boundaries a, b and h

#include <cstddef>
#include <map>
#include <set>
#include <vector>

#include "translator/compiler/partition/partition.h"

namespace sotd::compiler {

// How gradients pass through a region.
struct GradientFlow {
  std::map<sir::ValueId, size_t> last_ops;  // For each value that it makes, the last to write it.
  std::set<sir::ValueId> views;             // Among those.
  std::set<sir::ValueId> leaving;           // Those that escape with a gradient.
  // For each op, the computed values that it passes gradients to. A view stands for its base.
  std::map<size_t, std::vector<sir::ValueId>> operands;
  std::set<size_t> spent;  // The ops that a backward in the region has freed.
};

// The segment must have its region and its outputs.
std::vector<Boundary> FindBoundaries(const sir::Graph& graph, const Segment& segment,
                                     GradientFlow flow);

}  // namespace sotd::compiler
