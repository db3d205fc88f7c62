#pragma once

#include <map>
#include <string>
#include <vector>

#include "translator/compiler/cpu/emit/module.h"
#include "translator/compiler/cpu/machine.h"
#include "translator/compiler/cpu/memory.h"

namespace sotd::compiler {

// The type of an element in generated code.
std::string CppTypeOf(DType dtype);

// What the passes decided about one program.
struct EmitContext {
  const Layout& layout;
  const MemoryPlan& memory;
  const Target& target;
  SizeExpressions& expressions;
  std::map<NodeId, std::string> local_buffers;  // By owner, those that a kernel has a variable for.

  const Node& node(NodeId id) const { return layout.graph[id]; }
  const Shape& strides(NodeId id) const { return layout.placements[id].strides; }
  // The dtype of the vectors in its kernel: float64 if it touches any, and else float32.
  DType PrecisionOf(const Cluster& cluster) const;
  std::string ElementType(NodeId id) const { return CppTypeOf(layout.DTypeOf(id)); }
  v1::Address AddressOf(NodeId id) const;
  // Each adds a parameter that points to the node's first element.
  std::string Reader(NodeId id, KernelText& text) const;
  std::string Writer(NodeId id, KernelText& text) const;
};

// One loop, over one axis or over several that follow each other in the memory of all arrays.
struct Loop {
  Size extent = 1;
  int64_t axis = -1;  // The innermost of them, whose strides are the loop's.
  std::string chunk;  // The Chunk of its turns that this thread takes. Empty for all.
};

// Loops over `axes` of a shape, outermost first, for arrays of these strides.
std::vector<Loop> MergeLoops(const Shape& shape, const Dims& axes,
                             const std::vector<Shape>& strides);

// Lets threads divide the loops, if the work is worth it. Their turns must be independent. Outer
// loops divide first, so that from kernel to kernel a thread keeps the same part of a batch.
void ParallelizeLoops(const std::vector<Loop*>& candidates, const Size& work, KernelText& text);
// The same for loops around a routine that can divide its work. Returns the Chunk to pass to it.
std::string ParallelizeLoopsAndRoutine(std::vector<Loop>& loops, const Size& work,
                                       KernelText& text);

// Loop k counts in the variable ik.
void OpenLoop(const Loop& loop, size_t k, std::string_view cluster, KernelText& text);
// Opens `loops[first]` to `loops[last - 1]`, by clusters of one.
void OpenLoops(const std::vector<Loop>& loops, size_t first, size_t last, KernelText& text);

// The offset of the current element, as text to add to a pointer.
std::string OffsetText(const std::vector<Loop>& loops, const Shape& strides, KernelText& text);

}  // namespace sotd::compiler
