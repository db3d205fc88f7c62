#include "translator/compiler/emit/context.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"

namespace sotd::compiler {

bool EmitContext::IsBool(NodeId id) const {
  const auto port = layout.ports.find(layout.placements[id].owner);
  return port != layout.ports.end() && port->second.is_bool;
}

v1::Address EmitContext::AddressOf(NodeId id) const {
  const Placement& placement = layout.placements[id];
  const Number offset = formulas.Of(placement.offset * (IsBool(id) ? 1 : int64_t{sizeof(float)}));
  v1::Address address;
  if (const auto port = layout.ports.find(placement.owner); port != layout.ports.end()) {
    address.set_argument(port->second.argument);
    address.set_offset(formulas.Add(port->second.byte_offset, offset));
  } else {
    address.set_offset(formulas.Add(memory.offsets.at(placement.owner), offset));
  }
  return address;
}

std::string EmitContext::Reader(NodeId id, KernelText& text) const {
  return text.Pointer(AddressOf(id), IsBool(id) ? "const Bool" : "const float");
}

std::string EmitContext::Writer(NodeId id, KernelText& text) const {
  return text.Pointer(AddressOf(id), IsBool(id) ? "Bool" : "float");
}

std::vector<Loop> MergeLoops(const Shape& shape, const Dims& axes,
                             const std::vector<Shape>& strides) {
  std::vector<Loop> loops;
  for (const int64_t axis : axes) {
    if (shape[axis] == 1) continue;
    const bool continues = !loops.empty() && std::ranges::all_of(strides, [&](const Shape& steps) {
      return steps[loops.back().axis] == steps[axis] * shape[axis];
    });
    if (!continues) loops.emplace_back();
    loops.back() = {loops.back().extent * shape[axis], axis};
  }
  return loops;
}

void OpenLoops(const std::vector<Loop>& loops, size_t first, size_t last, KernelText& text) {
  for (size_t k = first; k < last; ++k) {
    text.Open(
        absl::Substitute("for (long i$0 = 0; i$0 < $1; ++i$0)", k, text.Number(loops[k].extent)));
  }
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
