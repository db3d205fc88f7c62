#pragma once

// A backward with `create_graph` makes nodes. If it ran on a recomputation, they know only that,
// and must be made to behave as if they came from the user's own tensors.
//
// `gradients` are that backward's results, and `older` has the nodes that its walk has seen.

#include <span>

#include "client_py/shim/subgraph.h"

namespace sotd::shim {

// The seeds' results then live as long as the new nodes do.
void TieToResults(std::span<const Seed> seeds, std::span<const paddle::Tensor> gradients,
                  const Nodes& older);

// Besides, what reaches such a result from now on goes to its original.
void TieToOriginals(std::span<const Seed> seeds, std::span<const paddle::Tensor> gradients,
                    std::span<Node* const> recomputed, Nodes older);

}  // namespace sotd::shim
