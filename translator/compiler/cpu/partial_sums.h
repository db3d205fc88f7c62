#pragma once

// Works before layout, in regions with derivatives. A sum over all points would end a tile loop,
// and a backward has one in every layer. So each becomes a sum within each tile, and then one of
// those:
//
//   transpose(x) @ dy, for 1024 rows    becomes    the sum of 8 products of 128 rows

#include "translator/compiler/ir/graph.h"

namespace sotd::compiler {

Graph WithPartialSums(const Graph& graph);

}  // namespace sotd::compiler
