#pragma once

#include "translator/sir/analysis/op_set.h"
#include "translator/sir/builder.h"
#include "translator/sir/graph.h"

namespace sotd::ops {

// The shape rules of table.inc, for whoever builds or loads a graph.
const sir::OpSet& PaddleOps();

// The builder knows the elements of small tensors of ints: at most so many, and of such ops'
// results.
inline constexpr int64_t kMostContents = 32;
bool CanFold(const sir::Op& op);

// Whether it adds rows to a tensor that could grow in place. See movement/appends.h.
bool HasAppends(const sir::Graph& graph);

// Gives each of `outputs` that is a by-product of an op, and that only Paddle's kernel would make,
// an equal tensor from a call of its own. Otherwise a local that nobody reads would keep the op
// from being compiled.
void ReplaceByProducts(sir::Builder& builder, std::vector<sir::ValueId>& outputs);

}  // namespace sotd::ops
