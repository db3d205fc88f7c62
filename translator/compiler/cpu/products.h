#pragma once

// Rewrites the products and convolutions that a simpler primitive computes faster. It runs after
// the gradients are derived and before the split, so that forward and backward are rewritten alike.
// A product that reuses no element becomes a loop, which can be fused. A convolution by 1 x 1
// becomes a product, which spares the packing of its weights:
//
//   matmul [5,1] [1,7]      becomes    multiply [5,7]
//   convolution by 1 x 1    becomes    matmul of a row for each pixel
//
// A product with few rows also spares the copy that would make its operand; see copied_operands.h.
// For what becomes of other convolutions, see windows.h.

#include "translator/compiler/ir/frozen.h"
#include "translator/compiler/target.h"

namespace sotd::compiler {

Graph RewriteProducts(const Graph& graph, const FrozenInputs& frozen, const Target& target);

// Whether the operands of a product or convolution with so many rows are rounded to bfloat16. With
// few rows, that gains only if the weights were rounded ahead of time.
bool RoundsOperands(DType dtype, const Size& rows, Packing weights, const Target& target);

// Whether oneDNN does the matrix product: it must be big enough to gain from the packing and
// threads.
bool GoesToOneDnn(const Graph& graph, const Node& product, const Target& target);

}  // namespace sotd::compiler
