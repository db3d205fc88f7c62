#pragma once

#include <memory>
#include <vector>

#include "client_py/native/facts/reads.h"
#include "client_py/native/plan/tensors.h"

namespace sotd::native {

// `sotd._native.Guards`: a v1.Guards, ready to check. Needs the GIL.
class Guards {
 public:
  // From the message and its decoded constants.
  explicit Guards(Objects arguments);

  size_t size() const { return nodes_.size(); }

  // If the roots pass, `values` has what each node found. A node that only tests leaves a null.
  bool Check(Objects roots, std::vector<Ref>& values);

  template <typename Visitor>
  void Traverse(const Visitor& /*visit*/) {}  // Constants hold nothing of the user's.

 private:
  enum class Test : uint8_t { kFound, kAbsent, kEquals, kSame };

  struct Node {
    Read read;
    Test test;
    uint32_t first_operand;
    uint32_t operand_count;
    uint32_t index;      // The root, or the node that this one must be.
    PyObject* key;       // Borrowed from `constants_`.
    PyObject* expected;  // The same.
    Ref last_match;      // The code that had the right digest, or the object that equalled.
    std::unique_ptr<PinnedMeta> last_meta;
  };

  static bool PassesAgain(const Node& node, PyObject* operand);
  static bool Matches(Node& node, PyObject* operand, PyObject* found);

  Ref constants_;
  std::vector<Node> nodes_;
  std::vector<uint32_t> operands_;
  size_t most_operands_ = 0;
};

// Adds the types and functions of this folder to `sotd._native`.
void AddFacts(PyObject* module);

}  // namespace sotd::native
