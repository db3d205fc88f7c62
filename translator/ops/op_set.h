#pragma once

#include "translator/sir/analysis/op_set.h"

namespace sotd::ops {

// The shape rules of table.inc, for whoever builds or loads a graph.
const sir::OpSet& PaddleOps();

}  // namespace sotd::ops
