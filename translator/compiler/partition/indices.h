#pragma once

// The first pass. Paddle tracks integers that come from a tensor that needs a gradient, and no
// kernel passes a gradient through integers. This marks as untracked the ones that only serve as
// indices, so that regions take them:
//
//   (%1, %2) = topk %0; %3 = gather %4, %2    %2 goes from "int64 grad" to "int64"

#include "translator/sir/graph.h"

namespace sotd::compiler {

sir::Graph WithPlainIndices(sir::Graph graph);

}  // namespace sotd::compiler
