#pragma once

// What a node holds beside its operands. The table in primitives.h names each primitive's.

#include <bit>
#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <variant>

#include "translator/compiler/ir/dims.h"

namespace sotd::compiler {

using NoAttribute = std::monostate;

// How the weights of a product or convolution lie. If packed, only that one's kernel can read them.
enum class Packing : uint8_t {
  kNone,
  kPanels,
  kTransformed,  // The panels of filters, and then their transforms for Winograd's method.
};

struct InputIndex {
  int64_t index = 0;
  Packing packing = Packing::kNone;

  auto operator<=>(const InputIndex&) const = default;
};

// The value of a constant: one number, which may differ from call to call.
struct Scalar {
  enum class Kind : uint8_t { kReal, kInteger, kRealInput };

  Kind kind = Kind::kReal;
  uint64_t bits = 0;  // Of a double, or the slot of the graph's input.
  Size integer;

  static Scalar Real(double value) { return {.bits = std::bit_cast<uint64_t>(value)}; }
  static Scalar Integer(Size value) {
    return {.kind = Kind::kInteger, .integer = std::move(value)};
  }
  static Scalar RealInput(uint32_t slot) { return {.kind = Kind::kRealInput, .bits = slot}; }

  // Nothing if it may differ.
  std::optional<double> value() const;

  bool operator==(const Scalar&) const = default;
  std::strong_ordering operator<=>(const Scalar& other) const;
};

// Keeps markers of one value apart. That of a `with_gradient` is also the number of its rule.
struct Mark {
  int64_t number = 0;

  auto operator<=>(const Mark&) const = default;
};

// Axis i of the result is axis `axes[i]` of the operand.
struct Permutation {
  Dims axes;

  auto operator<=>(const Permutation&) const = default;
};

// Sorted, and without those of size 1.
struct ReducedAxes {
  Dims axes;

  auto operator<=>(const ReducedAxes&) const = default;
};

struct Axis {
  int64_t axis = 0;

  auto operator<=>(const Axis&) const = default;
};

// The result's shape says where it ends.
struct SliceRange {
  int64_t axis = 0;
  Size start;
  int64_t step = 1;

  bool operator==(const SliceRange&) const = default;
  std::strong_ordering operator<=>(const SliceRange& other) const;
};

struct IndexBound {
  Size size;
  bool wraps = false;  // Negative indices count from the end, and are turned into the others.

  bool operator==(const IndexBound&) const = default;
  std::strong_ordering operator<=>(const IndexBound& other) const;
};

// Each leaves equal elements where the same algorithm of Paddle's does.
enum class Ordering : uint8_t { kSort, kStableSort, kSelection, kSortedSelection };

struct SortOrder {
  int64_t axis = 0;
  bool descending = false;
  Ordering ordering = Ordering::kSort;

  auto operator<=>(const SortOrder&) const = default;
};

enum class Cell : uint8_t { kLstm, kGru, kTanh, kRelu };

// How many vectors of a layer's width a cell has for each step of each sequence.
struct CellWidths {
  int64_t kept;    // In forward's record, beside its gates.
  int64_t slopes;  // In the result of its gradient.
};

constexpr CellWidths WidthsOf(Cell cell) {
  switch (cell) {
    case Cell::kLstm:
    case Cell::kGru:
      return {.kept = 2, .slopes = 4};
    case Cell::kTanh:
    case Cell::kRelu:
      return {.kept = 1, .slopes = 1};
  }
  __builtin_unreachable();
}

// Each list holds a height and a width.
struct Window {
  Dims size;
  Dims strides;
  Dims dilations;
  Dims padding_before;
  Dims padding_after;
  int64_t groups = 1;

  auto operator<=>(const Window&) const = default;
};

using Attribute = std::variant<NoAttribute, InputIndex, Scalar, Mark, Permutation, ReducedAxes,
                               Axis, SliceRange, IndexBound, SortOrder, Cell, Window, Packing>;

// Empty for none, and otherwise it starts with a space.
std::string Dump(const Attribute& attribute);

}  // namespace sotd::compiler
