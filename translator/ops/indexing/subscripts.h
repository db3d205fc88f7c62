#pragma once

// What `x[index]` and `x[index] = value` share. Paddle first applies the basic part of an index
// (ints, slices, None), which gives a view, and then gathers from that with the index's tensors.

#include <span>

#include "translator/ops/family.h"

namespace sotd::ops {

using forms::AxisIndex;
using IndexKind = AxisIndex::Kind;

struct ParsedIndex {
  std::vector<AxisIndex> basic;
  bool is_whole = true;  // The basic part changes nothing.
  bool has_mask = false;
  std::vector<size_t> unforeseen;  // The entries of `basic` whose sizes depend on data.
  std::vector<Tensor> tensors;     // The ones with axes.
  std::vector<int> tensor_axes;    // Where each of those applies in the view.
  std::vector<Tensor> positions;   // The ones without axes, which act as ints.
  Ints position_axes;              // Where each of those applies in x.
};

// Reads the call's argument `index`.
absl::StatusOr<ParsedIndex> ParseIndex(Context& call, const Tensor& x);

// Python's meaning of start:stop:step.
AxisIndex RangeOf(Context& call, const Size& size, const std::optional<Size>& start,
                  const std::optional<Size>& stop, int64_t step);

// Whether the size of that range would rest on a guess at a learned size.
bool IsUnforeseen(const Context& call, const Size& size, const std::optional<Size>& start,
                  const std::optional<Size>& stop);

// The shape and strides of the view that a basic index gives.
TensorMeta ViewMeta(const Tensor& x, const std::vector<AxisIndex>& index);

bool AreNeighbours(const std::vector<int>& axes);

// The tensors' common shape takes their place if they are neighbours, and goes first otherwise.
absl::StatusOr<Shape> GatheredShape(Context& call, Shape shape, const ParsedIndex& index);

// Positions along the axes of a tensor of that shape, were they one axis. The indices broadcast.
Term FlatIndices(const Shape& shape, const Dims& axes,
                 std::span<const std::optional<Term>> indices);

absl::Status CheckAssignable(Context& call, Shape value, const Shape& target);

// Of a write of the argument `values` to x, at an index that has only neighbouring tensors.
void DescribePut(Context& call, std::string_view values, const ParsedIndex& index, forms::Put form);

// A compiled write copies the whole tensor, which must not cost much more than the write.
bool IsSmallPart(const Shape& part, const Shape& whole);
inline constexpr std::string_view kWritesSmallPart = "it writes a small part of a large tensor";

inline Size CountTaken(const AxisIndex& entry) {
  return entry.kind == IndexKind::kDrop ? 1 : entry.size;
}

}  // namespace sotd::ops
