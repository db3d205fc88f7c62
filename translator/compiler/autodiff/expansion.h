#pragma once

// Works during lowering. It expands a `backward` op into the gradients of its leaves, which are
// then values like any other, and notes what the leaves must hold after the region:
//
//   g = backward(sum(w * x)); w -= g; clear(w)    computes w - x, and gives w a gradient of zeros

#include <map>
#include <set>
#include <vector>

#include "sotd/v1/plan.pb.h"
#include "translator/compiler/lowering/lower.h"

namespace sotd::compiler {

class Expansion {
 public:
  // Tells the input that a tensor of the region started as.
  void NoteInput(sir::ValueId tensor, Term input) { inputs_[tensor] = input.id; }
  // A cut ends the backward of an autograd node, but not one that is expanded.
  void NoteCut(Term cut) { cuts_.insert(cut.id); }

  // Binds the op's gradients. Its operands must be bound.
  absl::Status AddBackward(const sir::Op& op, Builder& builder, Bindings& bindings);
  void AddClear(const sir::Op& op);

  // In the order in which the worker must make them.
  const std::vector<v1::Region::GradientChange>& changes() const { return changes_; }

 private:
  void AddChange(sir::ValueId holder, v1::Region::GradientChange::Kind kind);

  std::map<sir::ValueId, NodeId> inputs_;
  std::set<NodeId> cuts_;
  std::vector<v1::Region::GradientChange> changes_;
  std::map<sir::ValueId, size_t> placed_by_;  // For each new gradient, its change.
};

}  // namespace sotd::compiler
