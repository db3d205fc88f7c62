#pragma once

#include <vector>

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

  // From guards, a graph or None, its input nodes, a script or None, and its input nodes.
  explicit Variant(Objects arguments);

  // `result` is the call's, or a Suspension.
  Outcome Try(Objects roots, Ref& result) const;

  template <typename Visitor>
  void Traverse(const Visitor& /*visit*/) {}  // It holds nothing of the user's.

 private:
  Ref guards_;
  Ref graph_;
  Ref script_;
  std::vector<size_t> graph_inputs_;
  std::vector<size_t> script_inputs_;
};

}  // namespace sotd::native
