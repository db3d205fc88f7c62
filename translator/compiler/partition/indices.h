#pragma once

#include "translator/sir/graph.h"

namespace sotd::compiler {

// Paddle tracks integers that come from a tensor that needs a gradient, such as the positions of
// `topk`. This marks as untracked the ones that only serve as indices, so that regions take them.
sir::Graph WithPlainIndices(sir::Graph graph);

}  // namespace sotd::compiler
