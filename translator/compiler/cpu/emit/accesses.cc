#include "translator/compiler/cpu/emit/accesses.h"

#include <algorithm>
#include <ranges>

#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"
#include "translator/compiler/cpu/emit/lanes.h"
#include "translator/compiler/cpu/tuning.h"

namespace sotd::compiler {

std::string Accesses::Load(NodeId id) {
  if (IsKept(id)) return absl::StrCat("Load(", Place(id), ", kLanes)");
  return LoadFrom(Place(id), LaneStride(context_.strides(id)));
}

std::string Accesses::LookUp(const Node& gather) {
  const NodeId table = gather.operands[0];
  const Shape strides = StridesBesideIndices(context_, gather);
  std::string start = context_.Reader(table, text_);
  start += OffsetText(loops_, strides, text_);
  const std::string step = text_.Number(context_.strides(table)[gather.as<Axis>().axis]);
  const std::string& index = Place(gather.operands[1]);
  const Size index_stride = LaneStride(context_.strides(gather.operands[1]));
  if (index_stride == 0)
    return LoadFrom(absl::Substitute("$0 + *($1) * $2", start, index, step), LaneStride(strides));
  const std::string stride = text_.Number(LaneStride(strides));
  return absl::Substitute("LookUp($0, $1, $2, $3, $4, count)", start, stride, index,
                          text_.Number(index_stride), step);
}

void Accesses::Store(NodeId id, const std::string& value) {
  const std::string& place = Place(id);
  const Size stride = LaneStride(context_.strides(id));
  if (IsKept(id)) {
    text_.Line(absl::Substitute("Store($0, $1, kLanes);", place, value));
  } else if (stride == 0) {
    text_.Line(absl::Substitute("*($0) = $1[0];", place, value));
  } else if (stride == 1) {
    text_.Line(absl::Substitute("Store($0, $1, count);", place, value));
  } else {
    text_.Line(absl::Substitute("Scatter($0, $1, $2, count);", place, text_.Number(stride), value));
  }
}

const std::string& Accesses::Place(NodeId id) {
  std::string& place = places_[id];
  if (!place.empty()) return place;
  if (IsKept(id)) return place = PlaceOfKept(id);
  const bool is_stored = std::ranges::binary_search(nest_.stored, id);
  place = is_stored ? context_.Writer(id, text_) : context_.Reader(id, text_);
  return place += OffsetText(loops_, context_.strides(id), text_);
}

// It lies in whole vectors, since a load would wait for the store of a part of one.
std::string Accesses::PlaceOfKept(NodeId id) {
  const int64_t lanes = LanesOf(context_.target, context_.PrecisionOf(nest_));
  Shape strides(nest_.domain.size());
  Size count = across_rows_ ? lanes : 1;
  for (const Loop& loop : loops_ | std::views::reverse) {
    if (!Contains(nest_.axes, loop.axis)) break;
    strides[loop.axis] = count;
    count = count == 1 ? (loop.extent + lanes - 1) / lanes * lanes : count * loop.extent;
  }
  const std::string row =
      text_.Workspace(BytesOf({count}, context_.node(id).dtype), context_.ElementType(id));
  return row + OffsetText(loops_, strides, text_);
}

Size Accesses::LaneStride(const Shape& strides) const {
  const int64_t axis = loops_[across_rows_.value_or(loops_.size() - 1)].axis;
  return axis < 0 ? 0 : strides[axis];
}

std::string Accesses::LoadFrom(const std::string& place, const Size& stride) {
  if (stride == 0) return absl::StrCat("LoadOne(", place, ")");
  if (stride == 1) return absl::StrCat("Load(", place, ", count)");
  return absl::StrCat("Gather(", place, ", ", text_.Number(stride), ", count)");
}

bool Accesses::IsKept(NodeId id) const { return std::ranges::count(nest_.kept, id) != 0; }

}  // namespace sotd::compiler
