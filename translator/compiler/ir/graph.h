#pragma once

#include <bit>
#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "translator/compiler/ir/dims.h"

namespace sotd::compiler {

using NodeId = int32_t;

// A bool is the float 0 or 1. All integers have 64 bits, and wrap around.
enum class Type : uint8_t { kFloat, kInteger };

// What ops are lowered to.
enum class Primitive : uint8_t {
  kInput,
  kConstant,
  // Its first operand, with another gradient: none, or a rule that leads to the second operand.
  kWithGradient,

  // Views, which cost nothing.
  kBroadcast,  // Stretches axes of size 1. The rank stays.
  kTranspose,
  kReshape,
  kSlice,

  // Pointwise. The operands have the result's shape.
  kCopy,
  kAdd,
  kSubtract,
  kMultiply,
  kDivide,
  kIfLess,  // (a, b, x, y): a < b ? x : y
  kIfLessEqual,
  kIfEqual,
  kToFloat,
  kToInteger,  // Rounds towards zero.
  kToInt32,    // Keeps the low bits, as a signed number.
  kAbs,
  kFloorDivide,  // Of integers, by one that is not zero.
  kRound,        // Ties go to the even number.
  kPower,
  kSin,
  kCos,
  kSqrt,
  kExp,
  kLog,
  kLog2,  // These two have no gradient rule.
  kLog10,
  kTanh,
  kErf,
  kSigmoid,

  // Reductions. The axes stay, with size 1.
  kSum,
  kMax,

  kConcat,
  kIota,  // 0, 1, 2... on one axis.
  // The same integers. Fails unless each is an index into an axis of size `start`; if `step` is
  // 1, negative ones count from the end, and are turned into the others.
  kCheckIndex,
  // (table, indices): along the axis, result[i] = table[indices[i]]. The indices have the result's
  // shape, and so has the table on the other axes.
  kGather,
  kScatterAdd,  // (values, indices): the gradient of kGather.
  kScatter,     // The same, but the last value for a place wins. Of integers.
  kCumulativeSum,
  kCumulativeProduct,  // Has no gradient rule.
  // The positions along the axis of its least elements, or of its greatest if `step` is -1. NaN is
  // the greatest. `index` is an Ordering.
  kOrder,
  kMatMul,  // The operands have the result's rank and batch axes.

  // A Cell, `index`, that steps through time. library/recurrences.inc describes the arrays.
  kRecurrence,          // (inputs, first states, bias, weights, is live)
  kRecurrenceGradient,  // (gradient, result, first states, hidden ones, weights, is live)

  // Windows slide over the last two axes of NCHW images.
  kConvolution,                // (image, weights)
  kConvolutionImageGradient,   // (gradient, weights)
  kConvolutionWeightGradient,  // (image, gradient)
  kMaxPool,
  kMaxPoolGradient,  // (image, result, gradient)
  kSumPool,
  kSumPoolGradient,
};

// Each leaves equal elements where the same algorithm of Paddle's does.
enum class Ordering : uint8_t { kSort, kStableSort, kSelection, kSortedSelection };

enum class Cell : uint8_t { kLstm, kGru, kTanh, kRelu };

std::string_view NameOf(Primitive primitive);

inline bool IsView(Primitive p) { return p >= Primitive::kBroadcast && p <= Primitive::kSlice; }
inline bool IsPointwise(Primitive p) { return p >= Primitive::kCopy && p <= Primitive::kSigmoid; }
inline bool IsChoice(Primitive p) { return p >= Primitive::kIfLess && p <= Primitive::kIfEqual; }
inline bool IsReduction(Primitive p) { return p == Primitive::kSum || p == Primitive::kMax; }
inline bool IsLoop(Primitive p) { return IsPointwise(p) || IsReduction(p); }
// Computing it again costs less than loading it.
inline bool IsCheap(Primitive p) { return p >= Primitive::kCopy && p <= Primitive::kAbs; }
inline bool IsRecurrent(Primitive p) {
  return p == Primitive::kRecurrence || p == Primitive::kRecurrenceGradient;
}
inline bool IsConvolution(Primitive p) {
  return p >= Primitive::kConvolution && p <= Primitive::kConvolutionWeightGradient;
}
inline bool IsWindowed(Primitive p) { return p >= Primitive::kConvolution; }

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
};

struct Node {
  Primitive primitive = Primitive::kInput;
  std::vector<NodeId> operands;
  Shape shape;
  Type type = Type::kFloat;
  Dims axes;          // A permutation, the reduced axes, or the one axis that it works along.
  int64_t index = 0;  // Of an input or a gradient rule.
  Size start;         // Of a slice.
  int64_t step = 0;   // Of a slice.
  Scalar scalar;      // Of a constant.
  Window window;

  // An arbitrary total order.
  bool operator<(const Node& other) const;
};

// Pure operations on tensors, of which only constants may be empty.
// Operands come before their users.
struct Graph {
  std::vector<Node> nodes;
  std::vector<NodeId> outputs;

  const Node& operator[](NodeId id) const { return nodes[id]; }
  NodeId size() const { return static_cast<NodeId>(nodes.size()); }
  // The node that `id` is a view of, or else `id`.
  NodeId Viewed(NodeId id) const;
  // For each node, whether one of `roots` depends on it.
  std::vector<bool> Reachable(const std::vector<NodeId>& roots) const;
};

std::string Dump(const Node& node);
std::string Dump(const Graph& graph);

}  // namespace sotd::compiler
