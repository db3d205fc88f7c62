#pragma once

// Checks what the passes over SIR make.

#include <vector>

#include "absl/status/status.h"
#include "translator/compiler/partition/partition.h"

namespace sotd::compiler {

// Each value is defined before it is used, and each form has the attributes of its row.
absl::Status Verify(const sir::Graph& graph);

// No step reads a value that only a later step makes, and the graph's outputs are all made.
absl::Status Verify(const sir::Graph& graph, const std::vector<Segment>& segments);

}  // namespace sotd::compiler
