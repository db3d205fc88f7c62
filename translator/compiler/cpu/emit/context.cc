#include "translator/compiler/cpu/emit/context.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"

namespace sotd::compiler {

namespace {

// Gives the loop as many threads as it can keep equally busy, and leaves the rest in `chunk`.
void DivideEvenly(Loop& loop, KernelText& text) {
  const std::string extent = text.Number(loop.extent);
  loop.chunk = "chunk_of_" + extent;
  text.Line(absl::Substitute("const Chunk $0 = chunk.Split($1);", loop.chunk, extent));
}

}  // namespace

std::string CppTypeOf(DType dtype) {
  static const auto* const kNames = new std::map<DType, std::string>{{DType::kBool, "Bool"},
                                                                     {DType::kInt32, "int"},
                                                                     {DType::kInt64, "long"},
                                                                     {DType::kFloat32, "float"},
                                                                     {DType::kFloat64, "double"}};
  return kNames->at(dtype);
}

DType EmitContext::PrecisionOf(const Cluster& cluster) const {
  const auto is_double = [&](NodeId id) { return node(id).dtype == DType::kFloat64; };
  const bool has_double = std::ranges::any_of(cluster.members, [&](NodeId id) {
    return is_double(id) || std::ranges::any_of(node(id).operands, is_double);
  });
  return has_double ? DType::kFloat64 : DType::kFloat32;
}

v1::Address EmitContext::AddressOf(NodeId id) const {
  const Placement& placement = layout.placements[id];
  const Number offset = expressions.Of(placement.offset * sir::ByteCount(layout.DTypeOf(id)));
  v1::Address address;
  if (const auto port = layout.ports.find(placement.owner); port != layout.ports.end()) {
    address.set_argument(port->second.argument);
    address.set_offset(expressions.Add(port->second.byte_offset, offset));
  } else {
    address.set_offset(expressions.Add(memory.offsets.at(placement.owner), offset));
  }
  return address;
}

std::string EmitContext::Reader(NodeId id, KernelText& text) const {
  const auto local = local_buffers.find(layout.placements[id].owner);
  if (local != local_buffers.end()) return local->second;
  return text.Pointer(AddressOf(id), "const " + ElementType(id));
}

std::string EmitContext::Writer(NodeId id, KernelText& text) const {
  const auto local = local_buffers.find(layout.placements[id].owner);
  if (local != local_buffers.end()) return local->second;
  return text.Pointer(AddressOf(id), ElementType(id));
}

std::vector<Loop> MergeLoops(const Shape& shape, const Dims& axes,
                             const std::vector<Shape>& strides) {
  std::vector<Loop> loops;
  for (const int64_t axis : axes) {
    if (shape[axis] == 1) continue;
    const bool continues = !loops.empty() && std::ranges::all_of(strides, [&](const Shape& each) {
      return each[loops.back().axis] == each[axis] * shape[axis];
    });
    if (!continues) loops.emplace_back();
    loops.back() = {loops.back().extent * shape[axis], axis};
  }
  return loops;
}

void ParallelizeLoops(const std::vector<Loop*>& candidates, const Size& work, KernelText& text) {
  constexpr int64_t kLongEnough = 32;
  if (candidates.empty() || !text.Parallelize(work)) return;
  // A symbolic extent is often a small batch.
  const auto merit = [](const Loop* loop) {
    return std::min(Typical(loop->extent),
                    loop->extent.is_constant() ? kLongEnough : kLongEnough / 4);
  };
  const auto longest = std::ranges::max_element(candidates, {}, merit);
  for (auto loop = candidates.begin(); loop != longest; ++loop) DivideEvenly(**loop, text);
  (*longest)->chunk = "chunk";
}

std::string ParallelizeLoopsAndRoutine(std::vector<Loop>& loops, const Size& work,
                                       KernelText& text) {
  if (!text.Parallelize(work)) return "kWhole";
  for (Loop& loop : loops) DivideEvenly(loop, text);
  return "chunk";
}

void OpenLoop(const Loop& loop, size_t k, std::string_view cluster, KernelText& text) {
  const char* head = loop.chunk.empty()
                         ? "for (long i$0 = 0; i$0 < $1; i$0 += $2)"
                         : "for (auto [i$0, end] = $3.Of($1, $2); i$0 < end; i$0 += $2)";
  text.Open(absl::Substitute(head, k, text.Number(loop.extent), std::string(cluster), loop.chunk));
}

void OpenLoops(const std::vector<Loop>& loops, size_t first, size_t last, KernelText& text) {
  for (size_t k = first; k < last; ++k) OpenLoop(loops[k], k, "1", text);
}

std::string OffsetText(const std::vector<Loop>& loops, const Shape& strides, KernelText& text) {
  std::string offset;
  for (size_t k = 0; k < loops.size(); ++k) {
    const Size stride = loops[k].axis < 0 ? 0 : strides[loops[k].axis];
    if (stride != 0) absl::StrAppend(&offset, " + i", k);
    if (stride != 0 && stride != 1) absl::StrAppend(&offset, " * ", text.Number(stride));
  }
  return offset;
}

}  // namespace sotd::compiler
