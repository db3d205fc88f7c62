#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "translator/sir/graph.h"

namespace sotd::compiler {

// A stretch of a graph's ops, by their indices: replay steps, a region, and more replay steps.
// Ops that set the grad mode may be left out, since every op knows its mode.
struct Segment {
  // Ops that need nothing from the region. One that is also in the region is its draw.
  std::vector<size_t> before;
  std::vector<size_t> region;
  // Views of the region's outputs. They are also in the region, for the sake of its other ops.
  std::vector<size_t> after;

  std::vector<sir::ValueId> outputs;
  std::optional<size_t> differentiable_output;  // An index into `outputs`.
};

struct PartitionOptions {
  bool allow_gradients = true;
  bool allow_convolutions = true;
  bool even_if_small = false;
};

// Cuts the graph into the longest regions that have at most one differentiable output.
std::vector<Segment> Partition(const sir::Graph& graph, const PartitionOptions& options);

std::string Dump(const std::vector<Segment>& segments);

}  // namespace sotd::compiler
