#pragma once

#include <cstdint>
#include <set>
#include <vector>

#include "translator/compiler/primitives/graph.h"

namespace sotd::compiler {

struct SplitGraph {
  // Its outputs are the region's, then the values that it saves for backward.
  Graph forward;
  // Their outputs are the gradients. Their input `first_result + i` is output i of `forward`.
  std::vector<Graph> backwards;
};

struct SplitOptions {
  size_t forward_outputs = 0;           // The graph's other outputs are gradients.
  std::vector<size_t> gradient_counts;  // How many of those each backward has.
  int64_t first_result = 0;             // Above every input's index.
  // The outputs that backward may read where they lie.
  std::set<size_t> readable_outputs;
};

// Separates forward from backward. Backward recomputes cheap pointwise values where that saves
// memory, but reads no input for that purpose alone: the caller may change what eager would not
// read.
SplitGraph SplitAtBackward(const Graph& graph, const SplitOptions& options);

}  // namespace sotd::compiler
