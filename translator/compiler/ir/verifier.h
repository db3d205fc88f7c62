#pragma once

#include <string_view>

#include "absl/status/status.h"
#include "translator/compiler/ir/graph.h"

namespace sotd::compiler {

// Checks each node against its primitive's row and class: its operands, attribute, dtype and shape.
absl::Status Verify(const Graph& graph);

// The error for a node that breaks a rule.
absl::Status Flaw(const Graph& graph, NodeId id, std::string_view what);

}  // namespace sotd::compiler
