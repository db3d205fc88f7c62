#pragma once

#include <memory>
#include <vector>

#include "client_py/native/facts/pinning/pinned_guards.h"
#include "client_py/native/ledger.h"
#include "client_py/native/python.h"

namespace sotd::native {

// `sotd._native.Variant`: one translation, installed.
class Variant {
 public:
  enum class Outcome : uint8_t {
    kMiss,         // Its guards do not hold.
    kFallback,     // They hold, and it leaves the call to the interpreter.
    kGraphRaised,  // Nothing has happened, and the interpreter will raise at the right line.
    kDone,
  };

  // From guards, a graph or None, its input nodes, a script or None, its input nodes, and whether
  // it ends in a glance. In place of a Graph, it takes any object with the same method `run`.
  explicit Variant(Objects arguments);

  // `variant` holds a Variant. `result` is the call's, or a Suspension. If there is an `observer`,
  // `observer(variant, roots, inputs)` stands in for the graph's `run`, even if there is no graph.
  static Outcome Try(PyObject* variant, Objects roots, PyObject* observer, Ref& result);

  // Whether its break shows no tensor with room to other code; see plan/room.h.
  bool ends_in_glance() const { return ends_in_glance_; }
  // Of what the interpreter does at its break, or in its place.
  const std::shared_ptr<Account>& account() const { return account_; }
  int64_t runs() const { return runs_; }
  PinnedGuards& guards() const { return *guards_; }

  template <typename Visitor>
  void Traverse(const Visitor& /*visit*/) {}  // It holds nothing of the user's.

 private:
  bool Compute(PyObject* variant, Objects roots, Objects inputs, PyObject* observer,
               std::vector<Ref>& outputs) const;

  std::unique_ptr<PinnedGuards> guards_;  // They find the graph's inputs, and then the script's.
  size_t graph_input_count_ = 0;
  Ref graph_;
  Ref script_;
  bool ends_in_glance_ = false;
  std::shared_ptr<Account> account_ = std::make_shared<Account>();
  int64_t runs_ = 0;
};

void AddVariants(PyObject* module);

}  // namespace sotd::native
