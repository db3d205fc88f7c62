#pragma once

// Takes common factors out of sums, for regions with derivatives. The product rule leaves many, and
// each that goes may lay the next one bare. So the terms of a Laplacian pass each layer together:
//
//   (s * a) @ w + (s * b) @ w    becomes    (s * (a + b)) @ w

#include <cstdint>

#include "translator/compiler/ir/graph.h"

namespace sotd::compiler {

Graph Factored(const Graph& graph);

// A rough measure of its time, in multiply-adds.
int64_t WorkOf(const Graph& graph);

}  // namespace sotd::compiler
