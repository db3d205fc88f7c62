#pragma once

// Rewrites the products and convolutions that a simpler primitive computes faster. It runs after
// the gradients are derived and before the split, so that forward and backward are rewritten alike.
// A product that reuses no element becomes a loop, which can be fused. A convolution by 1 x 1
// becomes a product, which spares the packing of its weights:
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
