#pragma once

// What a backward inside a graph runs through. A tensor is the *holder* of its gradient. A backward
// gives each leaf tensor a new one, or adds to the one that it holds: its *total*.

#include <cstddef>
#include <map>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "translator/sir/builder.h"

namespace sotd::ops {

struct Tape {
  std::vector<size_t> ops;           // Ascending.
  std::vector<sir::ValueId> leaves;  // Inputs of the graph, ascending.
  // The leaves whose gradients are sparse, with the number of rows of each.
  std::map<sir::ValueId, sir::Size> sparse_leaves;
};

// The ops so far through which a gradient of `root` would flow, and the inputs at which it would
// arrive. It fails unless the rules can tell that for certain.
absl::StatusOr<Tape> TapeOf(const sir::Builder& builder, sir::ValueId root);

// The tensors whose gradients an op with kMovesGradients changes.
std::span<const sir::Operand> HoldersOf(const sir::Op& op);

}  // namespace sotd::ops
