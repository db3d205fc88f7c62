#pragma once

// Works during lowering and after the gradients. The caller may write an input or output between
// forward and backward. So each has two nodes: its old value, which forward reads and a backward
// can have only as a saved copy, and its live value, which only a backward reads. Gradients take
// the live one just where eager's do (ops/saves.h), and the old one everywhere else:
//
//   y = x * w; z = y + w; sin(z)    dx = dy * live(w), but z is recomputed from a copy of w

#include <cstdint>
#include <map>
#include <set>
#include <span>

#include "translator/compiler/autodiff/versions.h"
#include "translator/compiler/lowering/lower.h"

namespace sotd::compiler {

class LiveReads {
 public:
  // The live value of version i is the input `first_index + i`. All must outlive this.
  LiveReads(const sir::Graph& graph, const Versions& versions, Builder& builder,
            int64_t first_index)
      : graph_(graph), versions_(versions), builder_(builder), first_index_(first_index) {}

  // Lowers an op as `compiler::Lower` does, and notes what its gradient is to read live.
  absl::Status Lower(size_t index, const Extras& extras, Bindings& bindings);

  // The nodes from `first` on are those of an expanded backward. A later one may share them.
  void NoteExpansion(NodeId first);

  // Replaces gradients, which are made of the nodes from `first_of_backward` on, by ones that read
  // what was noted.
  void Redirect(NodeId first_of_backward, std::span<NodeId> gradients);

 private:
  Term LiveTerm(VersionId id);
  // Notes that the gradient takes an op's result as it was kept, and does not compute it again.
  void KeepResult(Term result, VersionId id, const std::set<NodeId>& operands);

  const sir::Graph& graph_;
  const Versions& versions_;
  Builder& builder_;
  int64_t first_index_;
  std::map<NodeId, NodeId> replaced_;
  std::set<NodeId> follows_operands_;  // Forward's nodes that backward computes again, live.
};

}  // namespace sotd::compiler
