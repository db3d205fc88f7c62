#pragma once

// Part of partitioning. It finds the derivatives that the rules of the primitives would take
// otherwise than Paddle's engine does.

#include <cstddef>

#include "absl/status/status.h"
#include "translator/sir/aliases.h"
#include "translator/sir/graph.h"

namespace sotd::compiler {

// Fine if the backward or `grad` of that index can be expanded. Otherwise it says why not.
absl::Status JudgeTape(const sir::Graph& graph, const sir::Aliases& aliases, size_t index);

}  // namespace sotd::compiler
