#pragma once

// Joins a gather to the scatter or the sum that uses it, so that the gathered rows are never
// stored. A graph has many more edges than nodes, so those would be its largest tensors. These are
// the two products with a sparse matrix, SpMM and SDDMM, and each is a part of the other's
// gradient:
//
//   scatter_add (gather x, i) * w, j       becomes    propagate x, i, j, w
//   sum (gather a, i) * (gather b, j)      becomes    gathered_dot a, i, b, j
//
// It is a part of the pass in products.h.

#include <optional>

#include "translator/compiler/ir/builder.h"

namespace sotd::compiler {

std::optional<Term> AsSparseProduct(Builder& builder, const Node& node);

}  // namespace sotd::compiler
