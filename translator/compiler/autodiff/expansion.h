#pragma once

// Works during lowering. It expands a `backward` op into the gradients of its leaves, which are
// then values like any other, and notes what the leaves must hold after the region:
//
//   g = backward(sum(w * x)); w -= g; clear(w)    computes w - x, and gives w a gradient of zeros
//
// It expands a `grad` likewise. Those gradients are made of primitives with rules, so they can be
// differentiated again.

#include <map>
#include <set>
#include <vector>

#include "sotd/v1/plan.pb.h"
#include "translator/compiler/lowering/lower.h"

namespace sotd::compiler {

class Expansion {
 public:
  explicit Expansion(bool uses_tangents) : uses_tangents_(uses_tangents) {}

  // Tells the node at which the gradient of a tensor is taken: an input, or a distinct node.
  void NoteEnd(sir::ValueId tensor, Term term) { ends_[tensor] = term.id; }
  // A cut ends the backward of an autograd node, but not one that is expanded.
  void NoteCut(Term cut) { cuts_.insert(cut.id); }

  // Binds the op's gradients. Its operands must be bound.
  absl::Status AddBackward(const sir::Op& op, Builder& builder, Bindings& bindings);
  absl::Status AddGrad(const sir::Op& op, Builder& builder, Bindings& bindings);
  void AddClear(const sir::Op& op);

  bool has_grad() const { return has_grad_; }
  // In the order in which the worker must make them.
  const std::vector<v1::Region::GradientChange>& changes() const { return changes_; }

 private:
  void AddChange(sir::ValueId holder, v1::Region::GradientChange::Kind kind);

  bool uses_tangents_;
  bool has_grad_ = false;
  std::map<sir::ValueId, NodeId> ends_;
  std::set<NodeId> cuts_;
  std::vector<v1::Region::GradientChange> changes_;
  std::map<sir::ValueId, size_t> placed_by_;  // For each new gradient, its change.
};

}  // namespace sotd::compiler
