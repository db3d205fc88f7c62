#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "translator/compiler/passes/fusion.h"

namespace sotd::compiler {

// The size of a buffer of that many floats. Buffers start on cache lines.
int64_t BufferBytes(int64_t elements);

struct MemoryPlan {
  std::map<NodeId, int64_t> offsets;  // In scratch memory, of each owner that is stored there.
  int64_t scratch_bytes = 0;
};

// Buffers whose lives do not overlap share memory, which keeps it in the cache.
MemoryPlan PlanMemory(const Layout& layout, const std::vector<Step>& steps);

std::string Dump(const MemoryPlan& plan);

}  // namespace sotd::compiler
