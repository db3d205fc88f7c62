#pragma once

// The attributes of each form. A form is what a call computes, however it was spelled: its axes are
// not negative, and its sizes and dtypes are those of its results unless they stand here. The order
// of its operands is in the rule's call of Describe.

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "translator/compiler/ir/attributes.h"
#include "translator/ops/fields.h"
#include "translator/sir/form.h"

namespace sotd::ops::forms {

using sir::Ints;

struct None {};
// Likewise, for a function of one operand, which is first converted to the result's dtype.
struct Unary {};

struct Axis {
  int64_t axis;
  SOTD_FIELDS(axis)
};

struct Channels {
  bool channels_last;
  SOTD_FIELDS(channels_last)
};

// ---- elementwise/

struct Scale {
  bool bias_after_scale;
  SOTD_FIELDS(bias_after_scale)
};

struct Compared {
  sir::DType dtype;  // What both operands are converted to.
  SOTD_FIELDS(dtype)
};

struct Triangle {
  int64_t diagonal;
  SOTD_FIELDS(diagonal)
};

struct Shift {
  bool keeps_sign;
  SOTD_FIELDS(keeps_sign)
};

struct Round {
  int64_t decimals;
  SOTD_FIELDS(decimals)
};

struct Logit {
  double epsilon;
  SOTD_FIELDS(epsilon)
};

struct ScaledTanh {
  double inner;
  double outer;
  SOTD_FIELDS(inner, outer)
};

struct LeakyRelu {
  double negative_slope;
  SOTD_FIELDS(negative_slope)
};

struct Elu {
  double alpha;
  SOTD_FIELDS(alpha)
};

struct Selu {
  double scale;
  double alpha;
  SOTD_FIELDS(scale, alpha)
};

struct Gelu {
  bool approximate;
  SOTD_FIELDS(approximate)
};

struct Softplus {
  double beta;
  double threshold;
  SOTD_FIELDS(beta, threshold)
};

struct Threshold {
  double threshold;
  SOTD_FIELDS(threshold)
};

struct HardSigmoid {
  double slope;
  double offset;
  SOTD_FIELDS(slope, offset)
};

struct HardTanh {
  double min;
  double max;
  SOTD_FIELDS(min, max)
};

// ---- creation/

struct Dropout {
  double p;
  bool training;
  bool upscale;  // It scales up in training, and not down in inference.
  SOTD_FIELDS(p, training, upscale)
};

struct RandomFloats {
  bool is_normal;
  double offset;  // The lower bound, or the mean.
  double scale;   // The width, or the standard deviation.
  SOTD_FIELDS(is_normal, offset, scale)
};

// ---- movement/

struct Transpose {
  Ints perm;
  SOTD_FIELDS(perm)
};

struct Flip {
  Ints axes;
  SOTD_FIELDS(axes)
};

struct Roll {
  Ints axes;  // None for the flattened tensor.
  sir::Shape shifts;
  SOTD_FIELDS(axes, shifts)
};

struct Sort {
  int64_t axis;
  bool descending;
  bool stable;
  SOTD_FIELDS(axis, descending, stable)
};

struct TopK {
  int64_t axis;
  bool descending;
  bool sorted;
  SOTD_FIELDS(axis, descending, sorted)
};

struct Search {
  bool right;
  SOTD_FIELDS(right)
};

struct Diag {
  int64_t offset;
  double padding;
  SOTD_FIELDS(offset, padding)
};

// Of the matrices along two axes.
struct Diagonal {
  int64_t offset;
  int64_t first;
  int64_t second;
  SOTD_FIELDS(offset, first, second)
};

enum class Padding : uint8_t { kConstant, kReflect, kReplicate, kCircular };
template <>
inline constexpr auto kSpellings<Padding> =
    std::array{"constant", "reflect", "replicate", "circular"};

struct Pad {
  sir::Shape before;  // A width for each axis.
  sir::Shape after;
  Padding mode;
  SOTD_FIELDS(before, after, mode)
};

// ---- indexing/

// One entry of a basic index. The entries but kInsert match the tensor's axes one to one.
struct AxisIndex {
  enum class Kind : uint8_t {
    kRange,   // Keeps `size` elements: start, start + step...
    kDrop,    // Keeps the element at `start`, and removes the axis.
    kInsert,  // Adds an axis of size 1.
  };

  Kind kind = Kind::kRange;
  sir::Size start = 0;  // Never negative.
  int64_t step = 1;
  sir::Size size = 1;

  std::string ToString() const {
    if (kind == Kind::kInsert) return "None";
    if (kind == Kind::kDrop) return start.ToString();
    return absl::StrCat(size.ToString(), " from ", start.ToString(), " by ", step);
  }
};

struct Index {
  std::vector<AxisIndex> index;
  SOTD_FIELDS(index)
};

// Negative indices wrap.
struct IndexByTensors {
  Ints position_axes;  // Of x, for the tensors without axes.
  Ints axes;           // Of the view that `index` gives, for the other tensors.
  std::vector<AxisIndex> index;
  SOTD_FIELDS(position_axes, axes, index)
};

struct IndexByMask {
  int64_t axis;  // The first that the mask covers, of the view that `index` gives.
  std::vector<AxisIndex> index;
  SOTD_FIELDS(axis, index)
};

struct Embedding {
  int64_t padding_index;  // -1 is none.
  SOTD_FIELDS(padding_index)
};

struct Gather {
  int64_t axis;
  bool gradient_wraps;  // Negative indices wrap. In Paddle's backward they may not.
  SOTD_FIELDS(axis, gradient_wraps)
};

struct TakeAlongAxis {
  int64_t axis;
  bool wraps;  // Indices may be negative.
  SOTD_FIELDS(axis, wraps)
};

struct Scatter {
  bool overwrite;
  SOTD_FIELDS(overwrite)
};

// A tensor of indices for each axis from this one on. Negative ones wrap.
struct Put {
  int64_t axis;
  bool accumulates;
  bool is_assignment;  // Python's, which has another kernel than the op.
  SOTD_FIELDS(axis, accumulates, is_assignment)
};

enum class Combination : uint8_t { kAssign, kAdd, kMul, kMultiply, kMean, kAmin, kAmax };
template <>
inline constexpr auto kSpellings<Combination> =
    std::array{"assign", "add", "mul", "multiply", "mean", "amin", "amax"};

struct PutAlongAxis {
  int64_t axis;
  Combination reduce;
  bool include_self;
  SOTD_FIELDS(axis, reduce, include_self)
};

// ---- reductions/

struct Reduction {
  Ints axes;  // Sorted. All of them if the call names none.
  bool keepdim;
  SOTD_FIELDS(axes, keepdim)
};

struct VectorNorm {
  Ints axes;
  bool keepdim;
  double p;
  double epsilon;
  SOTD_FIELDS(axes, keepdim, p, epsilon)
};

// ---- products/

struct Matmul {
  bool transpose_x;
  bool transpose_y;
  SOTD_FIELDS(transpose_x, transpose_y)
};

// beta * base + alpha * x @ y
struct AddProduct {
  double beta;
  double alpha;
  SOTD_FIELDS(beta, alpha)
};

struct Einsum {
  std::string equation;  // With "->", and without an ellipsis.
  SOTD_FIELDS(equation)
};

// ---- recurrent/

using compiler::Cell;
template <>
inline constexpr auto kSpellings<Cell> = std::array{"LSTM", "GRU", "RNN_TANH", "RNN_RELU"};

struct Recurrent {
  Cell mode;
  int64_t layers;
  bool bidirectional;
  double p;  // Of the dropout between layers.
  int64_t seed;
  bool training;
  SOTD_FIELDS(mode, layers, bidirectional, p, seed, training)
};

// ---- images/

struct Convolution {
  Ints strides;
  Ints dilations;
  Ints padding_before;
  Ints padding_after;
  int64_t groups;
  bool channels_last;
  SOTD_FIELDS(strides, dilations, padding_before, padding_after, groups, channels_last)
};

struct Pool {
  Ints kernel;
  Ints strides;
  Ints padding_before;
  Ints padding_after;
  bool ceil_mode;  // A last window reaches past the padding.
  bool exclusive;  // An average does not count the padding.
  bool channels_last;
  SOTD_FIELDS(kernel, strides, padding_before, padding_after, ceil_mode, exclusive, channels_last)
};

enum class Sampling : uint8_t { kNearest, kLinear, kBilinear, kBicubic, kTrilinear };
template <>
inline constexpr auto kSpellings<Sampling> =
    std::array{"nearest", "linear", "bilinear", "bicubic", "trilinear"};

struct Interpolate {
  Sampling mode;
  bool align_corners;
  int64_t align_mode;
  bool channels_last;
  std::vector<double> scales;  // One for each side, unless the call gives sizes.
  SOTD_FIELDS(mode, align_corners, align_mode, channels_last, scales)
};

enum class Beyond : uint8_t { kZeros, kBorder, kReflection };
template <>
inline constexpr auto kSpellings<Beyond> = std::array{"zeros", "border", "reflection"};

struct GridSample {
  Beyond padding;
  bool align_corners;
  SOTD_FIELDS(padding, align_corners)
};

struct AffineGrid {
  bool align_corners;
  SOTD_FIELDS(align_corners)
};

struct Deformable {
  Ints strides;
  Ints dilations;
  Ints paddings;
  int64_t offset_groups;
  int64_t groups;
  SOTD_FIELDS(strides, dilations, paddings, offset_groups, groups)
};

struct RoiAlign {
  double scale;
  int64_t samples;  // Along each side of a bin. Unless it is positive, about one for each pixel.
  bool aligned;
  SOTD_FIELDS(scale, samples, aligned)
};

struct Patches {
  Ints kernel;
  Ints strides;
  Ints dilations;
  Ints paddings;  // Those before both sides, then those after.
  SOTD_FIELDS(kernel, strides, dilations, paddings)
};

struct Shuffle {
  int64_t factor;
  bool channels_last;
  SOTD_FIELDS(factor, channels_last)
};

// The channels before `delayed` come from the frame before, and those up to `moved` from the next.
struct TemporalShift {
  int64_t frames;
  int64_t channel_axis;
  int64_t delayed;
  int64_t moved;
  SOTD_FIELDS(frames, channel_axis, delayed, moved)
};

// ---- normalization/

struct SoftmaxCrossEntropy {
  bool soft_label;
  bool use_softmax;
  int64_t ignore_index;
  int64_t axis;
  SOTD_FIELDS(soft_label, use_softmax, ignore_index, axis)
};

struct LayerNorm {
  double epsilon;
  int64_t begin_axis;
  SOTD_FIELDS(epsilon, begin_axis)
};

struct GroupNorm {
  double epsilon;
  int64_t groups;
  bool channels_last;
  SOTD_FIELDS(epsilon, groups, channels_last)
};

struct BatchNorm {
  bool training;  // It uses the batch's statistics, and writes the running ones.
  double momentum;
  double epsilon;
  bool channels_last;
  SOTD_FIELDS(training, momentum, epsilon, channels_last)
};

struct SpectralNorm {
  int64_t axis;
  int64_t turns;  // Of the power iteration.
  double epsilon;
  SOTD_FIELDS(axis, turns, epsilon)
};

// ---- losses/

struct SigmoidCrossEntropy {
  bool normalize;
  int64_t ignore_index;
  SOTD_FIELDS(normalize, ignore_index)
};

struct Ctc {
  int64_t blank;
  bool divides_by_length;  // Only the gradient.
  SOTD_FIELDS(blank, divides_by_length)
};

struct Huber {
  double delta;
  SOTD_FIELDS(delta)
};

struct Divergence {
  bool log_target;
  SOTD_FIELDS(log_target)
};

enum class Summary : uint8_t { kNone, kSum, kMean };
template <>
inline constexpr auto kSpellings<Summary> = std::array{"none", "sum", "mean"};

struct Likelihood {
  int64_t ignore_index;
  Summary reduction;
  SOTD_FIELDS(ignore_index, reduction)
};

struct SmoothLabels {
  double epsilon;
  SOTD_FIELDS(epsilon)
};

// ---- geometric/

enum class Aggregate : uint8_t { kSum, kMean, kMax, kMin };
template <>
inline constexpr auto kSpellings<Aggregate> = std::array{"SUM", "MEAN", "MAX", "MIN"};

enum class Message : uint8_t { kAdd, kMultiply };
template <>
inline constexpr auto kSpellings<Message> = std::array{"ADD", "MUL"};

struct Aggregation {
  Aggregate aggregate;
  SOTD_FIELDS(aggregate)
};

struct Messages {
  Message message;
  SOTD_FIELDS(message)
};

struct AggregatedMessages {
  Message message;
  Aggregate aggregate;
  SOTD_FIELDS(message, aggregate)
};

// ---- optimizers/

struct Momentum {
  bool nesterov;
  SOTD_FIELDS(nesterov)
};

struct Adam {
  bool merged;  // Paddle has another kernel for lists, which differs at NaN and infinity.
  bool lazy;    // It changes only the rows that a sparse gradient has.
  SOTD_FIELDS(merged, lazy)
};

struct Lamb {
  bool always_adapt;
  SOTD_FIELDS(always_adapt)
};

// ---- state/

struct Switch {
  bool value;
  SOTD_FIELDS(value)
};

struct Backward {
  bool retains_graph;
  SOTD_FIELDS(retains_graph)
};

// The operands are the roots, a seed or nothing for each, the targets, and then the stops.
struct Grad {
  int64_t roots;
  int64_t targets;
  bool creates_graph;
  SOTD_FIELDS(roots, targets, creates_graph)
};

struct ClearGradient {
  bool sets_to_zero;
  SOTD_FIELDS(sets_to_zero)
};

}  // namespace sotd::ops::forms
