#pragma once

// Makes pointwise work the *epilogue* of the product or convolution that it follows. That one's
// kernel then runs the nest on each few rows of its result, while they are in the first-level
// cache. The pass runs after fusion, and moves each producer to just before its epilogue.
//
//   c = convolution x w; y = max(c + bias + shortcut, 0)    takes one trip through memory

#include <vector>

#include "translator/compiler/cpu/fusion.h"

namespace sotd::compiler {

void AttachEpilogues(const Layout& layout, std::vector<Cluster>& clusters, const Target& target);

}  // namespace sotd::compiler
