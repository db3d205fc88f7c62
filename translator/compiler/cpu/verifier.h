#pragma once

// Checks what the passes of this folder make. The pipeline runs the last check on every program
// before emission, and in tests the others after each pass. A failure names the node, as in
//
//   %2 = matmul[16,16] %1 %0 runs before an operand

#include <vector>

#include "absl/status/status.h"
#include "translator/compiler/cpu/fusion.h"
#include "translator/compiler/cpu/memory.h"

namespace sotd::compiler {

// Checks the graph, and that each node has a place within its buffer.
absl::Status Verify(const Layout& layout);

// Checks those, and that each value is stored before another cluster or the caller reads it.
absl::Status Verify(const Layout& layout, const std::vector<Cluster>& clusters);

// Checks those, and that no two live buffers of constant sizes overlap or leave the scratch memory.
absl::Status Verify(const Layout& layout, const std::vector<Cluster>& clusters,
                    const MemoryPlan& memory);

}  // namespace sotd::compiler
