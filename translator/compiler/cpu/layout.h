#pragma once

// Layout assignment: gives every node strides, so that a view is only index arithmetic, and adds a
// copy where no order of axes suits all users. It is the first pass over each program, after the
// split and before fusion. It first goes backwards to find each node's *preferred order*, the order
// of axes that would spare its user a copy. Results otherwise follow their operands, so channels
// stay last from one convolution to the next.
//
//   %1 = exp[2,3] %0; %2 = transpose[3,2] %1    become    %1 at %1+0[3,1]; %2 at %1+0[1,3]
//
// Here `%1+0[1,3]` is the buffer of %1, at offset 0, with the strides 1 and 3.

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "translator/compiler/ir/graph.h"
#include "translator/compiler/ir/size_expressions.h"
#include "translator/compiler/target.h"
#include "translator/sir/meta.h"

namespace sotd::compiler {

// Convolutions and pools work on NCHW images with their channels innermost.
inline Dims OrderOfImages() { return {0, 2, 3, 1}; }
inline Dims OrderOfDepthwiseWeights() { return {1, 2, 3, 0}; }

// Where an input or output of a program lies.
struct Port {
  uint32_t argument = 0;
  Number byte_offset = 0;
  std::optional<Shape> strides;  // An output may leave them open. It then gets dense ones.
  DType dtype = DType::kFloat32;
  bool overwrites_input = false;  // The one that has the same `argument`.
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
  std::map<NodeId, Port> ports;  // By owner, the buffers that belong to the caller.

  DType DTypeOf(NodeId id) const;
  // Whether the node is stored over an input. Such nodes come last, and are copies or place rows.
  bool OverwritesInput(NodeId id) const;
  // For each input that is overwritten, the node that does it.
  std::map<NodeId, NodeId> Overwriters() const;
  // The order in which a pointwise node or a reduction best walks its elements.
  Dims LoopOrder(NodeId id) const;
};

// Whether the product is best computed as dot products of its operands where they lie. That is so
// with few rows and a transposed right operand, which would cost more to pack than to multiply.
bool SuitsDotProducts(const Layout& layout, const Node& product);

// `inputs` go by their index.
Layout ChooseLayout(const Graph& graph, const std::map<int64_t, Port>& inputs,
                    const std::vector<Port>& outputs, const Target& target);

std::string Dump(const Layout& layout);

}  // namespace sotd::compiler
