#pragma once

#include <cstddef>
#include <vector>

#include "translator/sir/graph.h"

namespace sotd::ops {

// The *appends* of a graph, by the index of their op. Each is a `concat` of two parts whose result
// is an output, and whose first part is a contiguous input of symbolic length that has no other
// use. Nothing in the graph changes either of the two, and no view of the result leaves it.
std::vector<size_t> FindAppends(const sir::Graph& graph);

}  // namespace sotd::ops
