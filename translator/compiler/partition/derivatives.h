#pragma once

// Part of partitioning. It finds the derivatives that the rules of the primitives would take
// otherwise than Paddle's engine does.

#include <cstddef>
#include <set>

#include "absl/status/status.h"
#include "translator/sir/aliases.h"
#include "translator/sir/graph.h"

namespace sotd::compiler {

// Fine if the backward or `grad` can be expanded. Otherwise it says why not.
absl::Status JudgeTape(const sir::Graph& graph, const sir::Op& op);

// The ops, such as tanh, whose derivative is made of a result at which a gradient can be taken,
// stopped or hooked. Only on Paddle's own node does that derivative's history pass there.
std::set<size_t> KeepersOfWatchedResults(const sir::Graph& graph, const sir::Aliases& aliases,
                                         bool expects_derivatives);

}  // namespace sotd::compiler
