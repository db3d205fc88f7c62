#pragma once

#include <cstdint>
#include <optional>

#include "translator/compiler/primitives/graph.h"

namespace sotd::compiler {

struct SplitGraph {
  // Its outputs are the region's, then the values that it saves for backward.
  Graph forward;
  // Its outputs are the gradients. Its input `first_result + i` is output i of `forward`.
  Graph backward;
};

struct SplitOptions {
  size_t forward_outputs = 0;  // The graph's other outputs are gradients.
  int64_t first_result = 0;    // Above every input's index.
  // An output that backward may read where it lies, because eager's backward does.
  std::optional<size_t> readable_output;
};

// Separates forward from backward. Backward recomputes cheap pointwise values where that saves
// memory, but reads no input for that purpose alone: the caller may change what eager would not
// read.
SplitGraph SplitAtBackward(const Graph& graph, const SplitOptions& options);

}  // namespace sotd::compiler
