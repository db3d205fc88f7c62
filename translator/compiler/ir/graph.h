#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "translator/compiler/ir/attributes.h"
#include "translator/compiler/ir/primitives.h"
#include "translator/sir/meta.h"

namespace sotd::compiler {

using sir::DType;
using NodeId = int32_t;

// The dtype in which the elements of a tensor are computed. A bool is the float32 0 or 1, and
// integers wrap around.
inline DType ComputedAs(DType stored) {
  if (stored == DType::kFloat64) return stored;
  return sir::IsInteger(stored) ? DType::kInt64 : DType::kFloat32;
}

struct Node {
  Primitive primitive = Primitive::kInput;
  std::vector<NodeId> operands;
  Shape shape;
  DType dtype = DType::kFloat32;
  Attribute attribute;

  // The attribute, which must be the one that the primitive's row names.
  template <typename Kind>
  const Kind& as() const {
    return std::get<Kind>(attribute);
  }

  // An arbitrary total order.
  bool operator<(const Node& other) const;
};

// Pure operations on tensors, of which only constants may be empty.
// Operands come before their users.
struct Graph {
  std::vector<Node> nodes;
  std::vector<NodeId> outputs;

  const Node& operator[](NodeId id) const { return nodes[id]; }
  NodeId size() const { return static_cast<NodeId>(nodes.size()); }
  // The node that `id` is a view of, or else `id`.
  NodeId Viewed(NodeId id) const;
  Packing PackingOf(NodeId id) const;
  // For each node, whether one of `roots` depends on it.
  std::vector<bool> Reachable(const std::vector<NodeId>& roots) const;
};

std::string Dump(const Node& node);
std::string Dump(const Graph& graph);

}  // namespace sotd::compiler
