#pragma once

// A backward inside a backward. Paddle's engine cannot do that: `paddle.grad` keeps its state in a
// global, and every run fires the hooks that wait for the end of the outer one.

#include <ranges>
#include <span>
#include <unordered_set>
#include <vector>

#include "client_py/shim/autograd_internals.h"

namespace sotd::shim {

using Node = egr::GradNodeBase;
using Nodes = std::unordered_set<Node*>;

inline auto OutgoingOf(Node& node) { return node.MutableOutputMeta() | std::views::join; }

// The nodes that the roots lead to, each after all that it leads to. Those in `seen` end the walk,
// and the others join them.
std::vector<Node*> Walk(const std::vector<Node*>& roots, Nodes& seen);

// Where the subgraph starts.
struct Seed {
  paddle::Tensor result;
  paddle::Tensor gradient;  // It may be undefined.
  // With `create_graph`, what the gradients' own history sends to `result` goes here instead.
  egr::Edge original;
};

// Where it ends. Each has a node of its own.
struct Source {
  paddle::Tensor tensor;
  bool is_wanted = true;
};

// The gradients of the sources, as `paddle.grad` would give them: undefined for one that is not
// wanted or not reached. Runs no node of a source or past it, and frees none.
std::vector<paddle::Tensor> DifferentiateSubgraph(std::span<const Seed> seeds,
                                                  std::span<const Source> sources,
                                                  bool create_graph);

// All of `paddle.grad`: gradients go on past a target to the others, and not along `stops`.
std::vector<paddle::Tensor> DifferentiateGraph(std::span<const Seed> seeds,
                                               std::span<const egr::Edge> targets,
                                               std::vector<egr::Edge> stops, bool create_graph);

}  // namespace sotd::shim
