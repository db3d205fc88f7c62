#pragma once

// The primitives, to which all ops are lowered. The enum, the traits, the gradients and the text of
// the pointwise ones are all expanded from this table, so a row that lacks one does not compile.
//
//   X(identifier, name, class, operand count, cost, operand dtypes, attribute, gradient rule)
//
// Attributes are in attributes.h, and rules in autodiff/rules.cc. A primitive whose rule is `None`
// makes integers, or is used only under a `with_gradient` or in a backward.

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

// clang-format off

// The operands have the result's shape. A choice takes (a, b, x, y), and gives a < b ? x : y.
#define SOTD_POINTWISE_PRIMITIVES(X)                                                               \
  X(Copy,        "copy",          kPointwise, 1, kCheap,  kAny,    NoAttribute, OfSummand)         \
  X(Add,         "add",           kPointwise, 2, kCheap,  kAny,    NoAttribute, OfSummand)         \
  X(Subtract,    "subtract",      kPointwise, 2, kCheap,  kAny,    NoAttribute, OfDifference)      \
  X(Multiply,    "multiply",      kPointwise, 2, kCheap,  kAny,    NoAttribute, OfFactor)          \
  X(Divide,      "divide",        kPointwise, 2, kCheap,  kFloats, NoAttribute, OfQuotient)        \
  X(IfLess,      "if_less",       kChoice,    4, kCheap,  kAny,    NoAttribute, OfChoice)          \
  X(IfLessEqual, "if_less_equal", kChoice,    4, kCheap,  kAny,    NoAttribute, OfChoice)          \
  X(IfEqual,     "if_equal",      kChoice,    4, kCheap,  kAny,    NoAttribute, OfChoice)          \
  X(ToFloat,     "to_float",      kPointwise, 1, kCheap,  kAny,    NoAttribute, OfSummand)         \
  /* Rounds towards zero. */                                                                       \
  X(ToInteger,   "to_integer",    kPointwise, 1, kCheap,  kAny,    NoAttribute, None)              \
  /* Keeps the low bits, as a signed number. */                                                    \
  X(ToInt32,     "to_int32",      kPointwise, 1, kCheap,  kAny,    NoAttribute, None)              \
  X(Abs,         "abs",           kPointwise, 1, kCheap,  kAny,    NoAttribute, OfAbs)             \
  X(CopySign,    "copy_sign",     kPointwise, 2, kCheap,  kFloats, NoAttribute, None)              \
  /* Of integers, by one that is not zero. */                                                      \
  X(FloorDivide, "floor_divide",  kPointwise, 2, kCostly, kAny,    NoAttribute, None)              \
  X(BitwiseAnd,  "bitwise_and",   kPointwise, 2, kCheap,  kAny,    NoAttribute, None)              \
  /* By the low six bits of the second operand. A shift to the right keeps the sign. */            \
  X(ShiftLeft,   "shift_left",    kPointwise, 2, kCheap,  kAny,    NoAttribute, None)              \
  X(ShiftRight,  "shift_right",   kPointwise, 2, kCheap,  kAny,    NoAttribute, None)              \
  /* Ties go to the even number. */                                                                \
  X(Round,       "round",         kPointwise, 1, kCostly, kFloats, NoAttribute, OfStep)            \
  /* C's `fmod`. */                                                                                \
  X(Remainder,   "remainder",     kPointwise, 2, kCostly, kFloats, NoAttribute, None)              \
  X(Power,       "power",         kPointwise, 2, kCostly, kFloats, NoAttribute, OfPower)           \
  X(Sin,         "sin",           kPointwise, 1, kCostly, kFloats, NoAttribute, OfSin)             \
  X(Cos,         "cos",           kPointwise, 1, kCostly, kFloats, NoAttribute, OfCos)             \
  X(Atan,        "atan",          kPointwise, 1, kCostly, kFloats, NoAttribute, None)              \
  X(Sqrt,        "sqrt",          kPointwise, 1, kCostly, kFloats, NoAttribute, OfSqrt)            \
  X(Exp,         "exp",           kPointwise, 1, kCostly, kFloats, NoAttribute, OfExp)             \
  X(Log,         "log",           kPointwise, 1, kCostly, kFloats, NoAttribute, OfLog)             \
  X(Log2,        "log2",          kPointwise, 1, kCostly, kFloats, NoAttribute, None)              \
  X(Log10,       "log10",         kPointwise, 1, kCostly, kFloats, NoAttribute, None)              \
  X(Tanh,        "tanh",          kPointwise, 1, kCostly, kFloats, NoAttribute, OfTanh)            \
  X(Erf,         "erf",           kPointwise, 1, kCostly, kFloats, NoAttribute, OfErf)             \
  X(Sigmoid,     "sigmoid",       kPointwise, 1, kCostly, kFloats, NoAttribute, OfSigmoid)

#define SOTD_PRIMITIVES(X)                                                                         \
  X(Input,        "input",         kSource, 0, kFree, kAny, InputIndex,  None)                     \
  X(Constant,     "constant",      kSource, 0, kFree, kAny, Scalar,      None)                     \
  /* Its operand, which gets no gradient. */                                                       \
  X(StopGradient, "stop_gradient", kMarker, 1, kFree, kAny, Mark,        None)                     \
  /* Its first operand. The builder has a rule that leads the gradient to the second. */           \
  X(WithGradient, "with_gradient", kMarker, 2, kFree, kAny, Mark,        OfMarked)                 \
  /* Stretches axes of size 1. The rank stays. */                                                  \
  X(Broadcast,    "broadcast",     kView,   1, kFree, kAny, NoAttribute, OfBroadcast)              \
  X(Transpose,    "transpose",     kView,   1, kFree, kAny, Permutation, OfTranspose)              \
  X(Reshape,      "reshape",       kView,   1, kFree, kAny, NoAttribute, OfReshape)                \
  X(Slice,        "slice",         kView,   1, kFree, kAny, SliceRange,  OfSlice)                  \
                                                                                                   \
  SOTD_POINTWISE_PRIMITIVES(X)                                                                     \
                                                                                                   \
  /* The axes stay, with size 1. */                                                                \
  X(Sum,        "sum",         kReduction, 1,     kCostly, kAny, ReducedAxes, OfSum)               \
  X(Max,        "max",         kReduction, 1,     kCostly, kAny, ReducedAxes, None)                \
  X(Concat,     "concat",      kConcat,    kMany, kCostly, kAny, Axis,        OfPart)              \
  /* 0, 1, 2... on one axis. */                                                                    \
  X(Iota,       "iota",        kDense,     0,     kCostly, kAny, NoAttribute, None)                \
  /* The same integers. The call fails unless each is within the bound. */                         \
  X(CheckIndex, "check_index", kDense,     1,     kCostly, kAny, IndexBound,  None)                \
  /* For each of a list of integers, the position of the first that equals it. */                  \
  X(FirstEqual, "first_equal", kDense,     1,     kCostly, kAny, NoAttribute, None)                \
  /* (scores, skips), by sequence, step and state: the log of the sum of e^score over all paths */ \
  /* to each place. A path stays, moves a state on, or moves two on and adds that place's skip. */ \
  X(Trellis,    "trellis",     kDense,     2,     kCostly, kFloats, NoAttribute, None)             \
  /* The same matrix or filters, packed. Only an output can be that. */                            \
  X(Pack,       "pack",        kDense,     1,     kCostly, kFloats, Packing,  None)                \
  /* (table, indices): along the axis, result[i] = table[indices[i]]. The indices have the */      \
  /* result's shape, and so has the table on the other axes. */                                    \
  X(Gather,     "gather",      kAlongAxis, 2,     kCostly, kAny, Axis,        OfTable)             \
  /* (values, indices): zeros, to which each value is added at its index. */                       \
  X(ScatterAdd, "scatter_add", kAlongAxis, 2,     kCostly, kAny, Axis,        OfScattered)         \
  /* The same, but the last value for a place wins. */                                             \
  X(Scatter,    "scatter",     kAlongAxis, 2,     kCostly, kAny, Axis,        None)                \
  /* The same of floats, from minus infinity: a value wins unless its place has a greater one. */  \
  X(ScatterMax, "scatter_max", kAlongAxis, 2,     kCostly, kFloats, Axis,     None)                \
  /* (values, indices): puts rows over those of an input, whose other rows stay as they are. */    \
  X(PlaceRows,  "place_rows",  kAlongAxis, 2,     kCostly, kFloats, Axis,     None)                \
  /* (table, sources, targets, and maybe weights): scatter_add of a gather, times the weights. */  \
  X(Propagate,  "propagate",   kAlongAxis, kMany, kCostly, kFloats, Axis,     None)                \
  /* (table, indices, table, indices): the product of two gathers, summed over the last axis. */   \
  X(GatheredDot, "gathered_dot", kAlongAxis, 4,   kCostly, kFloats, Axis,     None)                \
  /* The positions of the first elements in that order. NaN is the greatest. */                    \
  X(Order,      "order",       kAlongAxis, 1,     kCostly, kAny, SortOrder,   None)                \
  /* The positions of the elements of a list that are not zero. Unless there are just as many */   \
  /* as the result has, the first is -1. */                                                        \
  X(Nonzero,    "nonzero",     kAlongAxis, 1,     kCostly, kAny, Axis,        None)                \
  X(CumulativeSum,     "cumulative_sum",     kAlongAxis, 1, kCostly, kAny, Axis, OfCumulativeSum)  \
  X(CumulativeProduct, "cumulative_product", kAlongAxis, 1, kCostly, kAny, Axis, None)             \
                                                                                                   \
  /* The operands have the result's rank and batch axes. */                                        \
  X(MatMul, "matmul", kProduct, 2, kCostly, kFloats, NoAttribute, OfMatrix)                        \
  /* (inputs, first states, bias, weights, is live): a cell that steps through time. */            \
  X(Recurrence,         "recurrence",          kRecurrent, 5, kCostly, kFloats, Cell, None)        \
  /* (gradient, result, first states, hidden states, weights, is live) */                          \
  X(RecurrenceGradient, "recurrence_gradient", kRecurrent, 6, kCostly, kFloats, Cell, None)        \
                                                                                                   \
  /* Windows slide over the last two axes of NCHW images. (image, weights) */                      \
  X(Convolution, "convolution", kConvolution, 2, kCostly, kFloats, Window, OfConvolution)          \
  /* (gradient, weights) */                                                                        \
  X(ConvolutionImageGradient, "convolution_image_gradient",                                        \
                                kConvolution, 2, kCostly, kFloats, Window, OfImageGradient)        \
  /* (image, gradient) */                                                                          \
  X(ConvolutionWeightGradient, "convolution_weight_gradient",                                      \
                                kConvolution, 2, kCostly, kFloats, Window, OfWeightGradient)       \
  X(MaxPool,         "max_pool",          kPool, 1, kCostly, kFloats, Window, OfMaxPool)           \
  /* (image, result, gradient) */                                                                  \
  X(MaxPoolGradient, "max_pool_gradient", kPool, 3, kCostly, kFloats, Window, None)                \
  X(SumPool,         "sum_pool",          kPool, 1, kCostly, kFloats, Window, OfSumPool)           \
  X(SumPoolGradient, "sum_pool_gradient", kPool, 1, kCostly, kFloats, Window, OfSumPoolGradient) \
  /* (image, taps): the greatest of the pixels whose numbers are the channels of `taps`. NaN */    \
  /* never is. The second gives the number of the first such pixel, or -1. */                      \
  X(MaxOfTaps,       "max_of_taps",       kPool, 2, kCostly, kFloats, NoAttribute, None)           \
  X(PlaceOfMax,      "place_of_max",      kPool, 2, kCostly, kFloats, NoAttribute, None)           \
  /* (image, boxes): the mean of bilinear samples in each bin of each box. A box is a pixel with */ \
  /* 7 channels: its image's number, and for each side its start, length and samples in a bin. */  \
  X(BoxPool,         "box_pool",          kPool, 2, kCostly, kFloats, NoAttribute, None)           \
  /* (gradient, boxes) */                                                                          \
  X(BoxPoolGradient, "box_pool_gradient", kPool, 2, kCostly, kFloats, NoAttribute, None)

// clang-format on

namespace sotd::compiler {

enum class Primitive : uint8_t {
#define SOTD_ENUMERATOR(identifier, ...) k##identifier,
  SOTD_PRIMITIVES(SOTD_ENUMERATOR)
#undef SOTD_ENUMERATOR
};

// Passes treat the primitives of one class alike.
enum class PrimitiveClass : uint8_t {
  kSource,
  kMarker,  // Changes only the gradient. None is left once gradients are made.
  kView,    // Index arithmetic.
  kPointwise,
  kChoice,  // Pointwise too.
  kReduction,
  kConcat,
  kDense,      // Takes its elements in any one order.
  kAlongAxis,  // Works on each line along one axis.
  kProduct,
  kRecurrent,
  kConvolution,
  kPool,
};

struct PrimitiveTraits {
  // To compute a cheap value again costs less than to load it.
  enum Cost : uint8_t { kFree, kCheap, kCostly };
  enum Operands : uint8_t { kAny, kFloats };
  static constexpr int kMany = -1;

  std::string_view name;
  PrimitiveClass kind;
  int operand_count;
  Cost cost;
  Operands operands;
};

inline constexpr auto kPrimitiveTraits = [] {
  using enum PrimitiveClass;
  using enum PrimitiveTraits::Cost;
  using enum PrimitiveTraits::Operands;
  constexpr int kMany = PrimitiveTraits::kMany;
  return std::to_array<PrimitiveTraits>({
#define SOTD_ROW(identifier, name, kind, count, cost, operands, ...) \
  {name, kind, count, cost, operands},
      SOTD_PRIMITIVES(SOTD_ROW)
#undef SOTD_ROW
  });
}();

constexpr const PrimitiveTraits& TraitsOf(Primitive p) {
  return kPrimitiveTraits[static_cast<size_t>(p)];
}
constexpr std::string_view NameOf(Primitive p) { return TraitsOf(p).name; }
constexpr PrimitiveClass ClassOf(Primitive p) { return TraitsOf(p).kind; }
constexpr bool IsCheap(Primitive p) { return TraitsOf(p).cost == PrimitiveTraits::kCheap; }
constexpr bool NeedsFloats(Primitive p) { return TraitsOf(p).operands == PrimitiveTraits::kFloats; }

constexpr bool IsSource(Primitive p) { return ClassOf(p) == PrimitiveClass::kSource; }
constexpr bool IsMarker(Primitive p) { return ClassOf(p) == PrimitiveClass::kMarker; }
constexpr bool IsView(Primitive p) { return ClassOf(p) == PrimitiveClass::kView; }
constexpr bool IsChoice(Primitive p) { return ClassOf(p) == PrimitiveClass::kChoice; }
constexpr bool IsReduction(Primitive p) { return ClassOf(p) == PrimitiveClass::kReduction; }
constexpr bool IsRecurrent(Primitive p) { return ClassOf(p) == PrimitiveClass::kRecurrent; }
constexpr bool IsConvolution(Primitive p) { return ClassOf(p) == PrimitiveClass::kConvolution; }
constexpr bool IsPointwise(Primitive p) {
  return ClassOf(p) == PrimitiveClass::kPointwise || IsChoice(p);
}
// Whether it can be fused with others into a nest of loops.
constexpr bool IsLoop(Primitive p) { return IsPointwise(p) || IsReduction(p); }
constexpr bool IsWindowed(Primitive p) {
  return IsConvolution(p) || ClassOf(p) == PrimitiveClass::kPool;
}

}  // namespace sotd::compiler
