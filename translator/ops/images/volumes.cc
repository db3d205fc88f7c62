#include "translator/ops/images/volumes.h"

#include <optional>

#include "translator/ops/idioms.h"

namespace sotd::ops {
namespace {

constexpr int64_t kDepth = 2;

Window WithoutDepth(Window window) {
  for (Dims* sides : {&window.size, &window.strides, &window.dilations, &window.padding_before,
                      &window.padding_after}) {
    sides->erase(sides->begin());
  }
  return window;
}

// Slides over each plane, as an image of its own. With channels last, that moves no memory.
Term OverPlanes(Primitive primitive, std::vector<Term> operands, const Window& window,
                const Size& channels, const Shape& shape) {
  const Dims swap = {0, 2, 1, 3, 4};
  const Shape in = operands[0].shape();
  const Size planes = in[0] * in[kDepth];
  operands[0] = Reshape(Transpose(operands[0], swap), {planes, in[1], in[3], in[4]});
  const Term images =
      Windowed(primitive, operands, WithoutDepth(window), {planes, channels, shape[3], shape[4]});
  return Transpose(Reshape(images, {in[0], in[kDepth], channels, shape[3], shape[4]}), swap);
}

// The taps along the depth become channels: within each group, a run of them for each tap.
Term FlatFilters(Term filters) {
  const Shape& in = filters.shape();
  return Reshape(Transpose(filters, {0, 2, 1, 3, 4}), {in[0], in[2] * in[1], in[3], in[4]});
}

Term Convolution(Term x, Term filters, const Window& window, const Shape& shape) {
  x = PaddedWithValue(x, kDepth, window.padding_before[0], window.padding_after[0],
                      x.builder->Constant(0));
  const Shape in = x.shape();
  const Size channels = filters.shape()[1];
  std::vector<Term> taps;
  for (int64_t tap = 0; tap < window.size[0]; ++tap) {
    const Term planes = Slice(x, kDepth, tap * window.dilations[0], shape[2], window.strides[0]);
    taps.push_back(Reshape(planes, {in[0], window.groups, channels, shape[2], in[3], in[4]}));
  }
  const Term stacked = Reshape(
      Concat(taps, 2), {in[0], channels * window.groups * window.size[0], shape[2], in[3], in[4]});
  return OverPlanes(Primitive::kConvolution, {stacked, FlatFilters(filters)}, window, shape[1],
                    shape);
}

Term TransposedConvolution(Term x, Term filters, const Window& window, const Shape& shape) {
  const Size channels = filters.shape()[1];
  const Shape planes = {shape[0], shape[1], x.shape()[kDepth], shape[3], shape[4]};
  const Term stacked =
      Reshape(OverPlanes(Primitive::kConvolutionImageGradient, {x, FlatFilters(filters)}, window,
                         channels * window.groups * window.size[0], shape),
              {shape[0], window.groups, channels * window.size[0], planes[2], shape[3], shape[4]});
  const Size padded = shape[kDepth] + window.padding_before[0] + window.padding_after[0];
  const Term starts = Positions(*x.builder, planes, kDepth) * x.builder->Integer(window.strides[0]);
  std::optional<Term> sum;
  for (int64_t tap = 0; tap < window.size[0]; ++tap) {
    const Term part =
        ScatterAdd(Reshape(Slice(stacked, 2, channels * tap, channels), planes),
                   starts + x.builder->Integer(tap * window.dilations[0]), kDepth, padded);
    sum = sum ? *sum + part : part;
  }
  return Slice(*sum, kDepth, window.padding_before[0], shape[kDepth]);
}

Term SumPool(Term x, const Window& window, const Shape& shape) {
  const Size area = shape[3] * shape[4];
  const Term planes = OverPlanes(Primitive::kSumPool, {x}, window, shape[1], shape);
  const Window through = {{window.size[0], 1},
                          {window.strides[0], 1},
                          {1, 1},
                          {window.padding_before[0], 0},
                          {window.padding_after[0], 0}};
  const Term lines = Reshape(planes, {shape[0], shape[1], x.shape()[kDepth], area});
  return Reshape(
      Windowed(Primitive::kSumPool, {lines}, through, {shape[0], shape[1], shape[2], area}), shape);
}

// What a NaN does depends on the order of the taps, so one window takes them all: its rows are
// gathered below each other. A row in the padding repeats its neighbour, which changes nothing.
Term MaxPool(Term x, const Window& window, const Shape& shape) {
  Builder& builder = *x.builder;
  const Shape& in = x.shape();
  const Shape taps = {shape[2], shape[3], window.size[0], window.size[1]};
  const auto coordinate = [&](int64_t side) {
    const Term start = Positions(builder, taps, side) * builder.Integer(window.strides[side]) -
                       builder.Integer(window.padding_before[side]);
    return Clamp(start + Positions(builder, taps, side + 2), 0.0,
                 builder.Integer(in[kDepth + side] - 1));
  };
  const Term plane = coordinate(0);
  const Term indices = plane * builder.Integer(in[3]) + coordinate(1);
  const Term rows = Gather(Reshape(x, {in[0], in[1], in[2] * in[3], in[4]}),
                           Reshape(indices, {1, 1, CountOf(taps), 1}), 2);
  Window tall = WithoutDepth(window);
  tall.size[0] = tall.strides[0] = window.size[0] * window.size[1];
  tall.padding_before[0] = tall.padding_after[0] = 0;
  return Reshape(
      Windowed(Primitive::kMaxPool, {rows}, tall, {in[0], in[1], shape[2] * shape[3], shape[4]}),
      shape);
}

}  // namespace

Term Slide(Primitive primitive, const std::vector<Term>& operands, const Window& window,
           const Shape& shape) {
  if (window.size.size() == 2) return Windowed(primitive, operands, window, shape);
  const Term x = operands[0];
  if (primitive == Primitive::kMaxPool) return MaxPool(x, window, shape);
  if (primitive == Primitive::kSumPool) return SumPool(x, window, shape);
  if (primitive == Primitive::kConvolution) return Convolution(x, operands[1], window, shape);
  return TransposedConvolution(x, operands[1], window, shape);
}

int64_t CopiesForMaxPool(const Window& window) {
  if (window.size.size() == 2) return 0;
  return window.size[0] * window.size[1] / (window.strides[0] * window.strides[1]);
}

}  // namespace sotd::ops
