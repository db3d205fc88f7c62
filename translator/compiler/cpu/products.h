#pragma once

#include "sotd/v1/plan.pb.h"
#include "translator/compiler/ir/graph.h"

namespace sotd::compiler {

// From this depth on, summing a vector's lanes is a small part of a dot product.
inline constexpr int64_t kLongDot = 128;
// Up to this many rows, dot products beat transposing the right operand.
inline constexpr int64_t kFewDotRows = 8;

// Chooses how each matrix product and convolution is computed. A product with no reuse becomes a
// loop, and a convolution becomes a product where that spares the packing of its weights.
Graph RewriteProducts(const Graph& graph);

// Whether a generated kernel does the convolution, rather than oneDNN.
bool IsDepthwise(const Graph& graph, const Node& convolution);

// Whether oneDNN is to do the large products. For AVX2 it has only a routine that is slower than
// the generated one.
bool PrefersOneDnn(const v1::Target& target);

// Whether a matrix product is big enough to gain from oneDNN's packing and threads.
bool IsLargeProduct(const Graph& graph, const Node& product);

}  // namespace sotd::compiler
