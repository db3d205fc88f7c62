#pragma once

// Comes before partition. A floor, a comparison or an op without a rule can turn the last bit of a
// float into a whole unit. This leaves to Paddle the approximate functions that lead to such a
// decision, by taking their forms away. It marks the other ops on the way, some of which then take
// a slower, exact lowering. It does not bother after a product, whose last bits differ anyway.
//
//   %1 = sqrt %0; %2 = floor %1    becomes    %1 = ops.sqrt(%0); %2 = floor %1

#include "translator/sir/graph.h"

namespace sotd::compiler {

sir::Graph WithExactDecisions(sir::Graph graph);

}  // namespace sotd::compiler
