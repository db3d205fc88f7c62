#pragma once

#include "translator/sir/graph.h"

namespace sotd::compiler {

// How many seconds a first call had better wait for the graph's native plan than run on replay.
// That is zero, unless the compilation should be the quicker of the two.
double PatienceFor(const sir::Graph& graph);

// Whether it makes the same calls as the older graph, for more sizes.
bool Generalizes(const sir::Graph& graph, const sir::Graph& older);

}  // namespace sotd::compiler
