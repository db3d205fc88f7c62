#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "translator/compiler/cpu/fusion.h"

namespace sotd::compiler {

// The size of a buffer of that many elements. Buffers start on cache lines.
Size BufferBytes(const Size& elements, Type type);
// Of the node's own buffer.
Size BytesOfOwner(const Layout& layout, NodeId owner);

// For each owner, the last step that touches its buffer.
std::vector<size_t> LastTouches(const Layout& layout, const std::vector<Step>& steps);

struct MemoryPlan {
  std::map<NodeId, Number> offsets;  // In scratch memory, of each owner that is stored there.
  Number scratch_bytes = 0;
};

// Buffers whose lives do not overlap share memory, which keeps it in the cache. Rows that a
// step keeps are not among them: each thread has its own.
MemoryPlan PlanMemory(const Layout& layout, const std::vector<Step>& steps, Formulas& formulas);

std::string Dump(const MemoryPlan& plan);

}  // namespace sotd::compiler
