#pragma once

#include <optional>

#include "absl/container/flat_hash_map.h"
#include "translator/simulator/objects/heap.h"

namespace sotd::simulator {

class Tensors;

// Follows which gradient each tensor holds. What it held at entry is a fact, and
// an input of the graph. ops/state/tape.h has the terms.
class Gradients {
 public:
  Gradients(Heap& heap, Tensors& tensors) : heap_(&heap), tensors_(&tensors) {}

  // A new object for the tensor's gradient, or None.
  Value Read(Value tensor);
  // Copies into the gradient that is there.
  void Assign(Value tensor, Value source);
  void Clear(Value tensor, bool sets_to_zero);
  // Refuses unless the whole tape lies in the graph, and no hook watches it. `seed` may be None.
  void Backward(Value root, Value seed, bool retains_graph);
  // `paddle.grad`, with None for an unused target. It refuses likewise. A seed may be None.
  struct Derivative {
    Values roots;
    Values seeds;
    Values targets;
    Values stops;
    bool retains_graph;
    bool creates_graph;
  };
  Values Differentiate(const Derivative& derivative);
  // Whether one of those has made gradients with a history.
  bool has_derivatives() const { return has_derivatives_; }

  // Guards that no two of the tensors hold the same gradient, if one changed.
  void GuardAliasing();

 private:
  struct Held {
    std::optional<Value> gradient;    // Null if there is none. Unset until it is read.
    std::optional<bool> accumulates;  // Whether a backward would add to it. Unset until it counts.
  };

  Held& HeldBy(Value tensor);
  // Null if there is none.
  Value GradientOf(Value tensor);
  // For each leaf, whether a backward would have added to its gradient at entry.
  Values AccumulateAtEntry(const Values& leaves);
  Values OutsideAmong(const Values& tensors);
  // Guards that no history from before the graph leads to a target, and that no hook would run.
  void RequireApart(const Values& targets, const Values& others);
  void NoteChange();

  Heap* heap_;
  Tensors* tensors_;
  absl::flat_hash_map<Value, Held> held_;
  Values holders_;  // The keys that are the worker's, in order.
  std::optional<Tick> first_change_;
  bool has_derivatives_ = false;
};

}  // namespace sotd::simulator
