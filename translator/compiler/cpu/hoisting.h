#pragma once

// Takes what follows from frozen inputs alone out of a forward program. Each such *constant* gets a
// program of its own, which a worker runs once. The weights of products and convolutions are stored
// as their kernels read them. The pass runs after the split and before layout.
//
//   y = x @ (w * s) + sqrt v    becomes    y = x @ c0 + c1, with c0 = pack (w * s) and c1 = sqrt v

#include <cstdint>
#include <vector>

#include "translator/compiler/ir/frozen.h"
#include "translator/compiler/target.h"

namespace sotd::compiler {

struct HoistedConstant {
  Graph graph;  // It has one output, and the inputs of the program.
  Shape strides;
  int64_t bytes = 0;
};

// Constant i becomes the input `first_index + i` of `graph`.
std::vector<HoistedConstant> HoistConstants(Graph& graph, const FrozenInputs& frozen,
                                            int64_t first_index, const Target& target);

}  // namespace sotd::compiler
