#pragma once

// Comes before the split, so that forward and backward are rewritten alike. It chooses how each
// matrix product and convolution is computed. A product that reuses nothing becomes a loop, which
// can be fused, and a convolution becomes a product where that spares the packing of its weights:
//
//   matmul [5,1] [1,7]      becomes    multiply [5,7]
//   convolution by 1 x 1    becomes    matmul of a row for each pixel

#include "translator/compiler/ir/graph.h"
#include "translator/compiler/target.h"

namespace sotd::compiler {

Graph RewriteProducts(const Graph& graph);

// Whether oneDNN does the matrix product: it must be big enough to gain from the packing and
// threads.
bool GoesToOneDnn(const Graph& graph, const Node& product, const Target& target);

}  // namespace sotd::compiler
