#pragma once

#include <string_view>

#include "translator/sir/graph.h"

namespace sotd::compiler {

// Why the `paddle` back end would change what `graph` means, in the user's terms; or empty.
//
// That back end builds one static program, in which each op makes a new tensor. So a write is seen
// only through the value that it names, no output shares storage, dead ops may be dropped, and all
// outputs hang on one autograd node. It copies the statistics of batch norm back itself.
std::string_view ObstacleToStaticProgram(const sir::Graph& graph);

}  // namespace sotd::compiler
