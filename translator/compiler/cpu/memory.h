#pragma once

// The last pass before emission. It gives each temporary a place in the program's scratch memory.
// Buffers whose lives do not overlap share a place, which keeps it in the cache:
//
//   a = x @ w; b = a @ w; c = b @ w; y = c @ w    puts a and c at 0, and b after them

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "translator/compiler/cpu/fusion.h"

namespace sotd::compiler {

// The size of a buffer of that many elements. Buffers start on cache lines.
Size BufferBytes(const Size& elements, DType dtype);
// Of the node's own buffer.
Size BytesOfOwner(const Layout& layout, NodeId owner);

// For each owner, the last step that touches its buffer.
std::vector<size_t> LastTouches(const Layout& layout, const std::vector<Step>& steps);

// Scratch memory that a step needs only while it runs, such as for the windows of an unfolded
// convolution. It lies above all buffers that are live then.
struct Staging {
  Number offset = 0;
  Number bytes = 0;
};

struct MemoryPlan {
  std::map<NodeId, Number> offsets;  // In scratch memory, of each owner that is stored there.
  std::map<NodeId, Staging> staging;
  Number scratch_bytes = 0;
};

// Rows that a step keeps get no place: each thread has its own.
MemoryPlan PlanMemory(const Layout& layout, const std::vector<Step>& steps,
                      SizeExpressions& expressions);

std::string Dump(const MemoryPlan& plan);

}  // namespace sotd::compiler
