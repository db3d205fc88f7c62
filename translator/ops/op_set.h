#pragma once

#include "translator/sir/analysis/op_set.h"
#include "translator/sir/graph.h"

namespace sotd::ops {

// The shape rules of table.inc, for whoever builds or loads a graph.
const sir::OpSet& PaddleOps();

// Whether it adds rows to a tensor that could grow in place. See movement/appends.h.
bool HasAppends(const sir::Graph& graph);

}  // namespace sotd::ops
