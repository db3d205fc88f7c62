#include "translator/compiler/cpu/windows.h"

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "translator/compiler/cpu/convolutions.h"
#include "translator/compiler/cpu/layout.h"
#include "translator/compiler/cpu/tuning.h"

namespace sotd::compiler {
namespace {

// How many taps at each end of a window never meet the image.
struct IdleTaps {
  int64_t before = 0;
  int64_t after = 0;
};

IdleTaps IdleTapsOf(const Window& window, int side, const Size& image, const Size& result) {
  if (!image.is_constant() || !result.is_constant()) return {};
  const int64_t dilation = window.dilations[side];
  const int64_t padding = window.padding_before[side];
  const int64_t last_start = (result.hint() - 1) * window.strides[side] - padding;
  const int64_t first_end = (window.size[side] - 1) * dilation - padding;
  const auto taps_in = [&](int64_t pixels) {
    return DivideRoundingUp(std::max<int64_t>(pixels, 0), dilation);
  };
  const IdleTaps idle = {taps_in(-last_start), taps_in(first_end + 1 - image.hint())};
  // Kernels count on a padding that is less than the span of the window, and not negative.
  const int64_t span = (window.size[side] - idle.before - idle.after - 1) * dilation + 1;
  const auto [least, most] = std::minmax(
      {padding - idle.before * dilation, window.padding_after[side] - idle.after * dilation});
  return least >= 0 && most < span ? idle : IdleTaps{};
}

Term BetweenZeros(Term x, int64_t axis, const Size& before, const Size& after) {
  return PaddedWithValue(x, axis, before, after,
                         x.builder->Constant(Scalar::Real(0), x.dtype(), {}));
}

ByRole<Shape> ShapesOf(const ConvolutionCall& call) {
  return AssignRoles(call.primitive, call.first.shape(), call.second.shape(), call.shape);
}

bool MakesWeights(const ConvolutionCall& call) {
  return call.primitive == Primitive::kConvolutionWeightGradient;
}

std::optional<Term> WithoutIdleTaps(ConvolutionCall call, Convolver* convolve) {
  const auto [image, weights, result] = ShapesOf(call);
  Window& window = call.window;
  for (int side = 0; side < 2; ++side) {
    const auto [before, after] = IdleTapsOf(window, side, image[2 + side], result[2 + side]);
    if (before + after == 0) continue;
    window.size[side] -= before + after;
    window.padding_before[side] -= before * window.dilations[side];
    window.padding_after[side] -= after * window.dilations[side];
    if (MakesWeights(call)) {
      call.shape[2 + side] = window.size[side];
      return BetweenZeros(convolve(call), 2 + side, before, after);
    }
    call.second = Slice(call.second, 2 + side, before, window.size[side]);
    return convolve(call);
  }
  return std::nullopt;
}

// Images as a batch of their subimages, and back. Zeros fill up a side that the steps do not
// divide.
class Subimages {
 public:
  explicit Subimages(const Dims& steps) : down_(steps[0]), across_(steps[1]) {}

  Shape ShapeOf(const Shape& images) const {
    return {images[0] * down_ * across_, images[1], (images[2] + down_ - 1) / down_,
            (images[3] + across_ - 1) / across_};
  }

  Term Split(Term images) const {
    const Shape& whole = images.shape();
    const Shape parts = ShapeOf(whole);
    Term x = BetweenZeros(ChannelsLast(images), 2, 0, parts[3] * across_ - whole[3]);
    x = BetweenZeros(x, 1, 0, parts[2] * down_ - whole[2]);
    x = Reshape(x, {whole[0], parts[2], down_, parts[3], across_, whole[1]});
    return ChannelsFirst(
        Reshape(Transpose(x, {0, 2, 4, 1, 3, 5}), Permuted(parts, OrderOfImages())));
  }

  Term Join(Term subimages, const Shape& whole) const {
    const Shape parts = ShapeOf(whole);
    Term x =
        Reshape(ChannelsLast(subimages), {whole[0], down_, across_, parts[2], parts[3], whole[1]});
    x = Reshape(Transpose(x, {0, 3, 1, 4, 2, 5}),
                {whole[0], parts[2] * down_, parts[3] * across_, whole[1]});
    return ChannelsFirst(Slice(Slice(x, 1, 0, whole[2]), 2, 0, whole[3]));
  }

 private:
  int64_t down_, across_;
};

// That opens the way to Winograd's method, and oneDNN has no fast gradient of dilated weights.
std::optional<Term> OverSubimages(ConvolutionCall call, Convolver* convolve) {
  const auto [image, weights, result] = ShapesOf(call);
  Window& window = call.window;
  if (window.dilations == Dims{1, 1} || window.strides != Dims{1, 1} || window.groups != 1)
    return std::nullopt;
  const Subimages subimages(window.dilations);
  for (int side = 0; side < 2; ++side) {
    const int64_t step = std::exchange(window.dilations[side], 1);
    if (window.padding_before[side] % step != 0 || window.padding_after[side] % step != 0)
      return std::nullopt;
    window.padding_before[side] /= step;
    window.padding_after[side] /= step;
  }
  if (MakesWeights(call)) {
    call.first = subimages.Split(call.first);
    call.second = subimages.Split(call.second);
    return convolve(call);
  }
  const Shape whole = std::exchange(call.shape, subimages.ShapeOf(call.shape));
  if (!SuitsWinograd(window, weights, whole, PatchesOf(call.shape), *call.target))
    return std::nullopt;
  call.first = subimages.Split(call.first);
  return subimages.Join(convolve(call), whole);
}

// With stride 2, each subimage of the image's gradient meets only every other tap. That is a
// gradient with stride 1, which Winograd's method can take. Its padding after the image is exact
// only for even sides, but our kernels go by the shapes.
std::optional<Term> GradientBySubimages(ConvolutionCall call, Convolver* convolve) {
  const auto [image, weights, result] = ShapesOf(call);
  const Window window = call.window;
  if (call.primitive != Primitive::kConvolutionImageGradient || window.groups != 1 ||
      window.padding_before != Dims{1, 1} || window.strides != Dims{2, 2} ||
      !SuitsWinograd(window, weights, result, PatchesOf(result), *call.target)) {
    return std::nullopt;
  }
  const Subimages subimages(window.strides);
  const Shape batch = subimages.ShapeOf(image);
  const Term taps = call.second;
  call.shape = {image[0], image[1], batch[2], batch[3]};
  call.window.size = {2, 2};
  call.window.strides = {1, 1};
  std::vector<Term> parts;
  for (const int64_t y : {0, 1}) {
    for (const int64_t x : {0, 1}) {
      call.window.padding_before = {y, x};
      call.window.padding_after = {1 - y, 1 - x};
      call.second = Slice(Slice(taps, 2, 1 - y, 2, 2), 3, 1 - x, 2, 2);
      parts.push_back(ChannelsLast(convolve(call)));
    }
  }
  const Term joined = Reshape(Concat(parts, 1), Permuted(batch, OrderOfImages()));
  return subimages.Join(ChannelsFirst(joined), image);
}

bool IsDepthwiseOverFew(const ConvolutionCall& call) {
  const Shape weights = ShapesOf(call).weights;
  return weights[0] == call.window.groups && weights[1] == 1 && call.window.groups <= kFewChannels;
}

// With one channel and stride 1, vectors run along a line.
bool SuitsPlanes(const ConvolutionCall& call) {
  return call.window.strides[1] == 1 && Typical(ShapesOf(call).result[3]) >= kLongLine;
}

std::optional<Term> ByPlanes(ConvolutionCall call, Convolver* convolve) {
  if (!IsDepthwiseOverFew(call) || !SuitsPlanes(call) || call.window.groups == 1)
    return std::nullopt;
  const int64_t channels = std::exchange(call.window.groups, 1);
  const int64_t own_axis = MakesWeights(call) ? 0 : 1;
  const std::array whole = {call.first, call.second};
  call.shape[own_axis] = 1;
  std::vector<Term> planes;
  for (int64_t channel = 0; channel < channels; ++channel) {
    call.first = Slice(whole[0], 1, channel, 1);
    call.second = Slice(whole[1], 1 - own_axis, channel, 1);
    planes.push_back(convolve(call));
  }
  return Concat(planes, own_axis);
}

// If each channel has several filters to itself, each filter gets a copy of its channel.
std::optional<Term> AsDepthwise(ConvolutionCall call, Convolver* convolve) {
  const auto [image, weights, result] = ShapesOf(call);
  const Size copies = weights[0] / call.window.groups;
  if (weights[1] != 1 || call.window.groups == 1 || !weights[0].is_constant() || copies == 1)
    return std::nullopt;
  call.window.groups = weights[0].hint();
  const Shape apart = {image[0], image[2], image[3], image[1], copies};
  const Shape joined = {image[0], image[2], image[3], weights[0]};
  if (call.primitive == Primitive::kConvolutionImageGradient) {
    call.shape[1] = weights[0];
    const Term sums = Sum(Reshape(ChannelsLast(convolve(call)), apart), {4});
    return ChannelsFirst(Reshape(sums, Permuted(image, OrderOfImages())));
  }
  const Term channels = Reshape(ChannelsLast(call.first), Collapsed(apart, {4}));
  call.first = ChannelsFirst(Reshape(Broadcast(channels, apart), joined));
  return convolve(call);
}

std::optional<Term> WithBatchAsChannels(ConvolutionCall call, Convolver* convolve) {
  const auto [image, weights, result] = ShapesOf(call);
  const Size& batch = image[0];
  if (!IsDepthwiseOverFew(call) || SuitsPlanes(call) || !batch.is_constant() || batch == 1)
    return std::nullopt;
  const auto joined = [&](const Shape& shape) -> Shape {
    return {1, batch * shape[1], shape[2], shape[3]};
  };
  const Shape copies = {batch, weights[0], weights[2], weights[3]};
  const Shape filters = {batch * weights[0], 1, weights[2], weights[3]};
  call.window.groups *= batch.hint();
  call.first = Reshape(call.first, joined(call.first.shape()));
  if (MakesWeights(call)) {
    call.second = Reshape(call.second, joined(result));
    call.shape = filters;
    return Reshape(Sum(Reshape(convolve(call), copies), {0}), weights);
  }
  call.second = Reshape(Broadcast(Transpose(call.second, {1, 0, 2, 3}), copies), filters);
  const Shape apart = std::exchange(call.shape, joined(call.shape));
  return Reshape(convolve(call), apart);
}

std::optional<Term> AsImageGradient(ConvolutionCall call, Convolver* convolve) {
  Window& window = call.window;
  if (call.primitive != Primitive::kConvolution || window.groups != 1 ||
      window.strides != Dims{1, 1} || window.dilations != Dims{1, 1} ||
      Typical(call.shape[1]) > kFewChannels || Typical(call.first.shape()[1]) <= 2 * kFewChannels) {
    return std::nullopt;
  }
  call.primitive = Primitive::kConvolutionImageGradient;
  window = TurnedRound(window);
  call.second = Flip(Flip(Transpose(call.second, {1, 0, 2, 3}), 2), 3);
  return convolve(call);
}

}  // namespace

std::optional<Term> AsFasterConvolution(const ConvolutionCall& call, Convolver* convolve) {
  for (const auto rewrite : {WithoutIdleTaps, OverSubimages, GradientBySubimages, AsDepthwise,
                             ByPlanes, WithBatchAsChannels, AsImageGradient}) {
    if (const std::optional<Term> y = rewrite(call, convolve)) return y;
  }
  return std::nullopt;
}

}  // namespace sotd::compiler
