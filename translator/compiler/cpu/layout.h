#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "translator/compiler/ir/formulas.h"
#include "translator/compiler/ir/graph.h"
#include "translator/sir/meta.h"

namespace sotd::compiler {

// How the compiler's own buffers hold a type.
inline sir::DType StorageOf(Type type) {
  return type == Type::kFloat ? sir::DType::kFloat32 : sir::DType::kInt64;
}

// Where an input or output of a program lies.
struct Port {
  uint32_t argument = 0;
  Number byte_offset = 0;
  std::optional<Shape> strides;  // An output may leave them open. It then gets dense ones.
  sir::DType dtype = sir::DType::kFloat32;
  bool overwrites_input = false;
};

// Where a node's elements lie, in the buffer of the node `owner`.
struct Placement {
  NodeId owner = 0;
  Size offset;
  Shape strides;
};

// A graph in which every view is index arithmetic, and every operand lies as its user needs it.
struct Layout {
  Graph graph;
  std::vector<Placement> placements;
  std::map<NodeId, Port> ports;  // The owners whose buffers are the caller's.

  sir::DType DTypeOf(NodeId id) const;
  // The order in which a pointwise node or a reduction best walks its elements.
  Dims LoopOrder(NodeId id) const;
};

// With few rows, transposing the right operand or a result of short columns would cost more than
// the product.
bool SuitsDotProducts(const Layout& layout, const Node& product);

// Gives each node an order of axes, and adds copies where no order suits all. Results follow their
// operands, so channels stay last from one convolution to the next. `inputs` go by their index.
Layout ChooseLayout(const Graph& graph, const std::map<int64_t, Port>& inputs,
                    const std::vector<Port>& outputs, bool prefers_onednn);

std::string Dump(const Layout& layout);

}  // namespace sotd::compiler
