#include "translator/compiler/passes/memory.h"

#include <algorithm>

#include "absl/strings/str_cat.h"

namespace sotd::compiler {
namespace {

int64_t SpanOf(const Dims& shape, const Dims& strides) {
  int64_t span = 1;
  for (size_t axis = 0; axis < shape.size(); ++axis) span += (shape[axis] - 1) * strides[axis];
  return span;
}

// For each owner, the last step that touches its buffer.
std::vector<size_t> LastTouches(const Layout& layout, const std::vector<Step>& steps) {
  std::vector<size_t> last(layout.graph.size());
  for (size_t index = 0; index < steps.size(); ++index) {
    for (const NodeId member : steps[index].members) {
      last[layout.placements[member].owner] = index;
      for (const NodeId operand : layout.graph[member].operands) {
        last[layout.placements[operand].owner] = index;
      }
    }
  }
  return last;
}

}  // namespace

int64_t BufferBytes(int64_t elements) {
  constexpr int64_t kLine = 64;
  return (elements * int64_t{sizeof(float)} + kLine - 1) / kLine * kLine;
}

MemoryPlan PlanMemory(const Layout& layout, const std::vector<Step>& steps) {
  struct Tenant {
    int64_t end = 0;
    size_t last_step = 0;
  };
  const std::vector<size_t> last_touches = LastTouches(layout, steps);
  std::map<int64_t, Tenant> tenants;  // By offset.
  MemoryPlan plan;
  for (size_t index = 0; index < steps.size(); ++index) {
    std::erase_if(tenants, [&](const auto& entry) { return entry.second.last_step < index; });
    for (const NodeId stored : steps[index].stored) {
      const NodeId owner = layout.placements[stored].owner;
      if (layout.ports.contains(owner) || plan.offsets.contains(owner)) continue;
      const int64_t bytes =
          BufferBytes(SpanOf(layout.graph[owner].shape, layout.placements[owner].strides));
      int64_t offset = 0;
      for (const auto& [start, tenant] : tenants) {
        if (start - offset >= bytes) break;
        offset = tenant.end;
      }
      tenants[offset] = {offset + bytes, last_touches[owner]};
      plan.offsets[owner] = offset;
      plan.scratch_bytes = std::max(plan.scratch_bytes, offset + bytes);
    }
  }
  return plan;
}

std::string Dump(const MemoryPlan& plan) {
  std::string text;
  for (const auto& [owner, offset] : plan.offsets)
    absl::StrAppend(&text, "%", owner, " at ", offset, "\n");
  return absl::StrCat(text, plan.scratch_bytes, " bytes\n");
}

}  // namespace sotd::compiler
