#pragma once

// Buffer reuse. Where a loop is the last to read a temporary, and turns it into a result element by
// element, this puts both in the result's buffer. A product and its activation then take the memory
// of one. It runs after tiling and before memory planning.
//
//   %1 = matmul at %1; %2 = relu %1 at %2    becomes    %1 = matmul at %2; %2 = relu %1 at %2

#include <vector>

#include "translator/compiler/cpu/fusion.h"

namespace sotd::compiler {

void ComputeInPlace(Layout& layout, const std::vector<Cluster>& clusters);

}  // namespace sotd::compiler
