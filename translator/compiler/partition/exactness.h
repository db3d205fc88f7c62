#pragma once

#include "translator/sir/graph.h"

namespace sotd::compiler {

// A floor, a cast to integers or a comparison can turn the last bit of a float into a whole unit,
// as in `floor(sqrt(x))`. This leaves to Paddle the functions that lead to such a decision, by
// taking their forms away. It does not bother after a product, whose last bits differ anyway.
sir::Graph WithExactDecisions(sir::Graph graph);

}  // namespace sotd::compiler
