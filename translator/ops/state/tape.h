#pragma once

// What a backward inside a graph runs through. A tensor is the *holder* of its gradient. A backward
// gives each leaf tensor a new one, or adds to the one that it holds: its *total*.

#include <cstddef>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "translator/sir/builder.h"

namespace sotd::ops {

struct Tape {
  std::vector<size_t> ops;           // Ascending.
  std::vector<sir::ValueId> leaves;  // Inputs of the graph, or leaves that it makes. Ascending.
  // The leaves whose gradients are sparse, with the number of rows of each.
  std::map<sir::ValueId, sir::Size> sparse_leaves;
};

// The ops so far through which a gradient of `root` would flow, and the inputs at which it would
// arrive. It fails unless the rules can tell that for certain.
absl::StatusOr<Tape> TapeOf(const sir::Builder& builder, sir::ValueId root);

// What `paddle.grad` is asked for: the gradients of the roots at the targets, through no stop.
struct Derivative {
  std::vector<sir::ValueId> roots;
  std::vector<std::optional<sir::ValueId>> seeds;
  std::vector<sir::ValueId> targets;
  std::vector<sir::ValueId> stops;
};
Derivative DerivativeOf(const sir::Op& grad);

// The ops that lie between the roots and the targets, ascending. It takes the histories of the
// graph's inputs to lead to no target.
absl::StatusOr<std::vector<size_t>> TapeOf(const sir::Builder& builder,
                                           const Derivative& derivative);
// The inputs whose histories those of the roots may pass into.
std::set<sir::ValueId> InputsBehind(const sir::Builder& builder,
                                    const std::vector<sir::ValueId>& roots);
// The tape, with the tape of each `grad` on it, and so on.
std::set<size_t> WithEarlierTapes(const std::vector<sir::Op>& ops, const std::vector<size_t>& tape);

// The tensors whose gradients an op with kMovesGradients changes.
std::span<const sir::Operand> HoldersOf(const sir::Op& op);

}  // namespace sotd::ops
