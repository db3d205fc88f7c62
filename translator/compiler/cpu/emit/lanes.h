#pragma once

// Chooses the loop of a nest that goes by vectors. That is the innermost, unless its rows are so
// short that most lanes would idle, or that folding them would take most of the time. Each lane
// then takes a row of its own, at the price of strided loads and stores.

#include <cstddef>
#include <vector>

#include "translator/compiler/cpu/emit/context.h"

namespace sotd::compiler {

// How a nest steps through an array.
struct Walk {
  Shape strides;
  bool stores = false;
};

std::vector<Walk> WalksOf(const EmitContext& context, const Cluster& nest);

// The strides of a gather's table, but for the axis that its indices move along.
Shape StridesBesideIndices(const EmitContext& context, const Node& gather);

// An index into `loops`, of which the reduced ones must come last.
size_t LoopOfLanes(const EmitContext& context, const Cluster& nest, const std::vector<Loop>& loops);

}  // namespace sotd::compiler
