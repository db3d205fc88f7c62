#pragma once

// How the `paddle` back end runs a graph as static programs of Paddle's, without changing it.
//
// In a program each op makes a new tensor. So a write is seen only through the value that it names,
// and no output shares storage. Dead ops may be dropped. The worker itself copies the statistics of
// batch norm back, and leaves the modes as the graph would.

#include <string_view>
#include <vector>

#include "translator/sir/graph.h"

namespace sotd::compiler {

// Why programs would change what `graph` means, in the user's terms; or empty.
std::string_view ObstacleToStaticPrograms(const sir::Graph& graph);

struct StaticOp {
  bool starts_program = false;
  bool has_backward = false;  // The gradient of some output flows through it.
};

// A program is one autograd node, whose backward runs whole or not at all. So its ops must all lead
// to the same outputs. Then an unused output turns no None gradient into zeros, and one that feeds
// another, as logits feed a loss, does so where its hooks can see it.
std::vector<StaticOp> CutIntoStaticPrograms(const sir::Graph& graph);

}  // namespace sotd::compiler
