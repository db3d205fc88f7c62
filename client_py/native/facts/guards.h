#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "client_py/native/facts/footprint.h"
#include "client_py/native/facts/metas.h"
#include "client_py/native/facts/reads.h"

namespace sotd::native {

// `sotd._native.Guards`: a v1.Guards, checked the portable way, by taking every read. Needs the
// GIL.
class Guards {
 public:
  enum class Test : uint8_t { kFound, kAbsent, kEquals, kSame };

  struct Node {
    Read read;
    Test test;
    uint32_t first_operand;
    uint32_t operand_count;
    uint32_t same_as;    // The value that this one must be.
    PyObject* key;       // Borrowed from the constants.
    PyObject* expected;  // The same.
    // The portable tests of code and tensors are slow, so what has passed one is remembered.
    Ref last_match;  // The code that had the right digest, or the object that equalled.
    std::shared_ptr<const KnownMeta> last_meta;
  };

  Guards() = default;
  // From the message and its decoded constants.
  explicit Guards(Objects arguments);

  // `operands` and `node.same_as` are positions among the values that a check will have by then.
  void Append(Node node, std::span<const uint32_t> operands);

  size_t size() const { return nodes_.size(); }
  const Node& node(size_t index) const { return nodes_[index]; }
  std::span<const uint32_t> OperandsOf(const Node& node) const {
    return {operands_.data() + node.first_operand, node.operand_count};
  }

  // Appends what each node finds to `values`, up to the first that fails. A node that only tests
  // may leave a null.
  bool Check(Objects roots, std::vector<Ref>& values);
  bool CheckOne(size_t index, Objects roots, std::vector<Ref>& values);

  template <typename Visitor>
  void Traverse(const Visitor& /*visit*/) {}  // Constants hold nothing of the user's.

 private:
  bool CheckEach(std::span<Node> nodes, Objects roots, std::vector<Ref>& values);
  bool CheckAhead(Objects roots, std::vector<Ref>& values);
  void TakeFootprint(const std::vector<Ref>& values);
  bool FindsValue(size_t index) const;

  Ref constants_;
  std::vector<Node> nodes_;
  std::vector<uint32_t> operands_;
  std::unique_ptr<const Footprint> footprint_;  // Of the first check that passed, if it was long.
};

}  // namespace sotd::native
