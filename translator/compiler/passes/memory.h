#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "translator/compiler/passes/fusion.h"

namespace sotd::compiler {

// The size of a buffer of that many floats. Buffers start on cache lines.
Size BufferBytes(const Size& elements);

struct MemoryPlan {
  std::map<NodeId, Number> offsets;  // In scratch memory, of each owner that is stored there.
  Number scratch_bytes = 0;
};

// Buffers whose lives do not overlap share memory, which keeps it in the cache.
MemoryPlan PlanMemory(const Layout& layout, const std::vector<Step>& steps, Formulas& formulas);

std::string Dump(const MemoryPlan& plan);

}  // namespace sotd::compiler
