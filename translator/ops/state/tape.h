#pragma once

// What a backward inside a graph runs through. Each tensor has a *slot* for its gradient. A
// backward puts a new tensor in the slot of a leaf, or adds to the one that is there: the leaf's
// *total*.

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

// The tensors whose slots an op with kMovesGradients changes.
std::span<const sir::Operand> HoldersOf(const sir::Op& op);

}  // namespace sotd::ops
