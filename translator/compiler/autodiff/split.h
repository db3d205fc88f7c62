#pragma once

// Comes after the gradients and products, and separates forward from backward. What a backward
// needs of forward is either saved or computed again. Cheap pointwise values are computed again
// where that saves memory:
//
//   p = x @ w; y = (p + 1) * (p - 2)    saves p alone, and backward makes both factors from it

#include <cstdint>
#include <map>
#include <set>
#include <vector>

#include "translator/compiler/ir/graph.h"

namespace sotd::compiler {

struct SplitGraph {
  // Its outputs are the region's, then the values that it saves for backward.
  Graph forward;
  // Their outputs are the gradients. Their input `first_result + i` is output i of `forward`.
  std::vector<Graph> backwards;
  std::map<NodeId, size_t> saved;  // The output of `forward` that each saved node became.
};

struct SplitOptions {
  size_t forward_outputs = 0;           // The graph's next outputs are gradients.
  std::vector<size_t> gradient_counts;  // How many of those each backward has.
  int64_t first_result = 0;             // Above every input's index.
  // The inputs that the caller may write before backward runs. It can have only copies of them.
  std::set<int64_t> exposed_inputs;
  // The outputs that backward may read where they lie.
  std::set<size_t> readable_outputs;
  std::set<NodeId> checkpoints;  // To be saved, whether a backward reads them or not.
};

SplitGraph SplitAtBackward(const Graph& graph, const SplitOptions& options);

// The nodes that SplitAtBackward would save.
std::set<NodeId> SavedNodes(const Graph& graph, const SplitOptions& options);

}  // namespace sotd::compiler
