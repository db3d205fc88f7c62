// Buffers are packed first-fit at their typical sizes. That puts an order on those that live at one
// time, and each then starts where the ones below it end, whatever the sizes are.

#include "translator/compiler/cpu/memory.h"

#include <algorithm>
#include <iterator>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "translator/compiler/cpu/convolutions.h"
#include "translator/compiler/cpu/tuning.h"

namespace sotd::compiler {
namespace {

struct Buffer {
  Size bytes;
  int64_t typical_offset = 0;
  std::vector<NodeId> below;  // The owners of the buffers that lie just below it at some time.
};

struct Arrangement {
  std::map<NodeId, Buffer> buffers;  // By owner.
  std::vector<std::optional<NodeId>>
      topmost;  // For each cluster, the owner of the highest live one.
};

Arrangement PackBuffers(const Layout& layout, const std::vector<Cluster>& clusters) {
  struct Tenant {
    NodeId owner = 0;
    int64_t end = 0;
  };
  const std::vector<size_t> last_touches = LastTouches(layout, clusters);
  std::map<int64_t, Tenant> tenants;  // By offset.
  Arrangement arrangement;
  auto& buffers = arrangement.buffers;
  for (size_t index = 0; index < clusters.size(); ++index) {
    std::erase_if(tenants,
                  [&](const auto& entry) { return last_touches[entry.second.owner] < index; });
    for (const NodeId stored : clusters[index].stored) {
      const NodeId owner = layout.placements[stored].owner;
      if (layout.ports.contains(owner) || buffers.contains(owner) ||
          std::ranges::count(clusters[index].kept, owner) != 0) {
        continue;
      }
      Buffer& buffer = buffers[owner] = {.bytes = BytesOfOwner(layout, owner)};
      const int64_t bytes = Typical(buffer.bytes);
      auto above = tenants.begin();
      for (; above != tenants.end() && above->first - buffer.typical_offset < bytes; ++above) {
        buffer.typical_offset = above->second.end;
      }
      if (above != tenants.begin()) buffer.below.push_back(std::prev(above)->second.owner);
      if (above != tenants.end()) buffers[above->second.owner].below.push_back(owner);
      tenants[buffer.typical_offset] = {owner, buffer.typical_offset + bytes};
    }
    arrangement.topmost.emplace_back();
    if (!tenants.empty()) arrangement.topmost.back() = tenants.rbegin()->second.owner;
  }
  return arrangement;
}

}  // namespace

Size BufferBytes(const Size& elements, DType dtype) {
  const Size bytes =
      (elements * sir::ByteCount(dtype) + kCacheLineBytes - 1) / kCacheLineBytes * kCacheLineBytes;
  // A large one must fit the hole that a tensor of its size has left in the worker's pool.
  const bool is_staggered =
      bytes.is_constant() && bytes.hint() % kCacheWayBytes == 0 && bytes.hint() <= kLargeValueBytes;
  return is_staggered ? bytes + kStaggerBytes : bytes;
}

Size BytesOfOwner(const Layout& layout, NodeId owner) {
  Size elements = 1;
  const Shape& shape = layout.graph[owner].shape;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (layout.placements[owner].strides[axis] != 0) elements = elements * shape[axis];
  }
  return BufferBytes(elements, layout.graph[owner].dtype);
}

std::vector<size_t> LastTouches(const Layout& layout, const std::vector<Cluster>& clusters) {
  std::vector<size_t> last(layout.graph.size());
  for (size_t index = 0; index < clusters.size(); ++index) {
    const auto touch = [&](NodeId member) {
      last[layout.placements[member].owner] = index;
      for (const NodeId operand : layout.graph[member].operands)
        last[layout.placements[operand].owner] = index;
    };
    std::ranges::for_each(clusters[index].members, touch);
    if (const auto& epilogue = clusters[index].epilogue) touch(epilogue->producer);
  }
  return last;
}

MemoryPlan PlanMemory(const Layout& layout, const std::vector<Cluster>& clusters,
                      const Target& target, SizeExpressions& expressions) {
  const auto [buffers, topmost] = PackBuffers(layout, clusters);
  std::vector<std::pair<int64_t, NodeId>> upwards;
  for (const auto& [owner, buffer] : buffers) upwards.emplace_back(buffer.typical_offset, owner);
  std::ranges::sort(upwards);

  MemoryPlan plan;
  std::map<NodeId, Number> ends;
  for (const auto& [typical_offset, owner] : upwards) {
    const Buffer& buffer = buffers.at(owner);
    Number offset = buffer.below.empty() ? 0 : ends.at(buffer.below[0]);
    for (const NodeId lower : buffer.below) offset = expressions.Maximum(offset, ends.at(lower));
    plan.offsets[owner] = offset;
    ends[owner] = expressions.Add(offset, expressions.Of(buffer.bytes));
  }
  for (size_t index = 0; index < clusters.size(); ++index) {
    const NodeId id = clusters[index].root();
    if (!IsConvolution(layout.graph[id].primitive)) continue;
    const Number bytes = TransientBytesOf(layout.graph, layout.graph[id], target, expressions);
    if (bytes == 0) continue;
    const std::optional<NodeId> below = topmost[index];
    const Number offset = below ? ends.at(*below) : 0;
    plan.transients[id] = {offset, bytes};
    plan.scratch_bytes = expressions.Maximum(plan.scratch_bytes, expressions.Add(offset, bytes));
  }
  for (const auto& [owner, buffer] : buffers) {
    for (const NodeId lower : buffer.below) ends.erase(lower);
  }
  for (const auto& [owner, end] : ends)
    plan.scratch_bytes = expressions.Maximum(plan.scratch_bytes, end);
  return plan;
}

std::string Dump(const MemoryPlan& plan) {
  std::string text;
  for (const auto& [owner, offset] : plan.offsets)
    absl::StrAppend(&text, "%", owner, " at ", offset, "\n");
  for (const auto& [id, transient] : plan.transients)
    absl::StrAppend(&text, "%", id, " borrows ", transient.bytes, " bytes at ", transient.offset,
                    "\n");
  return absl::StrCat(text, plan.scratch_bytes, " bytes\n");
}

}  // namespace sotd::compiler
