#pragma once

// Memory planning: gives each temporary an offset in the program's scratch memory. It is the last
// pass before emission. Buffers whose lives do not overlap share a place, which stays in the cache:
//
//   a = x @ w; b = a @ w; c = b @ w; y = c @ w    puts a and c at 0, and b after them

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "translator/compiler/cpu/fusion.h"

namespace sotd::compiler {

// The size of a buffer of that many elements. Buffers start on cache lines, and neighbours in
// different sets of the cache.
Size BufferBytes(const Size& elements, DType dtype);
// The size of the buffer that the node owns.
Size BytesOfOwner(const Layout& layout, NodeId owner);

// For each owner, the last cluster that touches its buffer.
std::vector<size_t> LastTouches(const Layout& layout, const std::vector<Cluster>& clusters);

// Scratch memory that a cluster needs only while it runs, such as for the windows of an unfolded
// convolution. It lies above all buffers that are live then.
struct Transient {
  Number offset = 0;
  Number bytes = 0;
};

struct MemoryPlan {
  std::map<NodeId, Number> offsets;  // In scratch memory, of each owner that is stored there.
  std::map<NodeId, Transient> transients;
  Number scratch_bytes = 0;
};

// Rows that a cluster keeps get no place: each thread has its own.
MemoryPlan PlanMemory(const Layout& layout, const std::vector<Cluster>& clusters,
                      const Target& target, SizeExpressions& expressions);

std::string Dump(const MemoryPlan& plan);

}  // namespace sotd::compiler
