#pragma once

// What follows from frozen weights alone, and so is the same in every call.

#include <cstdint>
#include <set>
#include <vector>

#include "translator/compiler/ir/graph.h"

namespace sotd::compiler {

// By their indices.
using FrozenInputs = std::set<int64_t>;

enum class Dependence : uint8_t { kOnNothing, kOnFrozenInputs, kOnTheCall };

// Of each node.
std::vector<Dependence> DependencesOf(const Graph& graph, const FrozenInputs& frozen);

// Moves a scale for each filter or column into frozen weights, and joins the shifts around it. So a
// norm in inference leaves one addition:
//
//   (convolution(x, w) - mean) * scale + bias   becomes   convolution(x, w * scale) + a constant
Graph WithNormsFolded(const Graph& graph, const FrozenInputs& frozen);

}  // namespace sotd::compiler
