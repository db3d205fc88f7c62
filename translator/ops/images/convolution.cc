// Convolutions, and their transposes.

#include "translator/ops/family.h"
#include "translator/ops/images/volumes.h"
#include "translator/ops/images/windows.h"

namespace sotd::ops {
namespace {

absl::StatusOr<Window> WindowOfWeight(Context& call, const Images& images, const Tensor& weight) {
  RETURN_IF_ERROR(SameDType(call, call.tensor("x"), weight));
  if (weight.rank() != call.tensor("x").rank() || call.integer("groups") < 1) {
    return WouldRaise("a malformed weight");
  }
  return WindowOf(call, images, {weight.shape.begin() + 2, weight.shape.end()});
}

void DescribeConvolution(Context& call, const Images& images, const Window& window) {
  call.Describe({"x", "weight"}, forms::Convolution{.strides = window.strides,
                                                    .dilations = window.dilations,
                                                    .padding_before = window.padding_before,
                                                    .padding_after = window.padding_after,
                                                    .groups = call.integer("groups"),
                                                    .channels_last = images.channels_last});
}

template <size_t kSides>
Outcome Convolve(Context& call) {
  const Tensor x = call.tensor("x");
  const Tensor weight = call.tensor("weight");
  ASSIGN_OR_RETURN(const Images images, ImagesOf(call, x, kSides));
  ASSIGN_OR_RETURN(const Window window, WindowOfWeight(call, images, weight));
  const int64_t groups = call.integer("groups");
  if (!call.Equal(images.channels, weight.shape[1] * groups) ||
      !call.Equal(weight.shape[0] / groups * groups, weight.shape[0])) {
    return WouldRaise("the channels do not match the weight");
  }
  ASSIGN_OR_RETURN(const Shape sides, WindowCounts(call, images, window, false));
  DescribeConvolution(call, images, window);
  return call.New(x.dtype, images.With(weight.shape[0], sides));
}

template <size_t kSides>
Outcome ConvolveTransposed(Context& call) {
  const Tensor x = call.tensor("x");
  const Tensor weight = call.tensor("weight");
  ASSIGN_OR_RETURN(const Images images, ImagesOf(call, x, kSides));
  ASSIGN_OR_RETURN(const Window window, WindowOfWeight(call, images, weight));
  const int64_t groups = call.integer("groups");
  if (!call.Equal(images.channels, weight.shape[0]) ||
      !call.Equal(images.channels / groups * groups, images.channels)) {
    return WouldRaise("the channels do not match the weight");
  }
  const Shape wanted = call.sizes("output_size");
  const Ints extra = call.integers("output_padding");
  if ((!wanted.empty() && wanted.size() != kSides) || (!extra.empty() && extra.size() != kSides)) {
    return WouldRaise("not one size for each side");
  }
  Shape sides;
  for (size_t side = 0; side < images.sides.size(); ++side) {
    const int64_t stride = window.strides[side];
    const Size least =
        (images.sides[side] - 1) * stride - TotalPadding(window, side) + Extent(window, side);
    const Size size = !wanted.empty() ? wanted[side] : least + (extra.empty() ? 0 : extra[side]);
    if (call.Less(size, least) || !call.Less(size, least + stride) || !call.Less(0, least)) {
      return NotSupported("such an output size");
    }
    sides.push_back(size);
  }
  DescribeConvolution(call, images, window);
  return call.New(x.dtype, images.With(weight.shape[1] * groups, sides));
}

absl::StatusOr<Window> FilterWindow(const Site& site, const forms::Convolution& form) {
  const Shape size = SidesOf(site[1].shape());
  if (!AreConstants(size)) return Refuse("the sides of its filters vary");
  return Window{.size = Hints(size),
                .strides = form.strides,
                .dilations = form.dilations,
                .padding_before = form.padding_before,
                .padding_after = form.padding_after,
                .groups = form.groups};
}

}  // namespace

Outcome Conv2dRule(Context& call) { return Convolve<2>(call); }
Outcome Conv3dRule(Context& call) { return Convolve<3>(call); }

Lowered LowerConvolution(Site& site, const forms::Convolution& form) {
  ASSIGN_OR_RETURN(const Window window, FilterWindow(site, form));
  const auto convolve = [&](Term image, const Shape& shape) -> absl::StatusOr<Term> {
    RETURN_IF_ERROR(CheckWindow(site.builder, window, image.shape(), shape, /*rounds_up=*/false));
    return Slide(Primitive::kConvolution, {image, site[1]}, window, shape);
  };
  return WithChannelsFirst(site, form.channels_last, convolve);
}

Saves SavesOfConv2d(const sir::Op& op) {
  Saves saves = KeepsFactors(op);
  if (op.callee != "ops.depthwise_conv2d") saves.strided = {0, 1};
  return saves;
}

Outcome Conv2dTransposeRule(Context& call) { return ConvolveTransposed<2>(call); }
Outcome Conv3dTransposeRule(Context& call) { return ConvolveTransposed<3>(call); }

Lowered LowerTransposedConvolution(Site& site, const forms::Convolution& form) {
  ASSIGN_OR_RETURN(const Window window, FilterWindow(site, form));
  const auto spread = [&](Term image, const Shape& shape) -> absl::StatusOr<Term> {
    RETURN_IF_ERROR(CheckWindow(site.builder, window, shape, image.shape(), /*rounds_up=*/false));
    return Slide(Primitive::kConvolutionImageGradient, {image, site[1]}, window, shape);
  };
  return WithChannelsFirst(site, form.channels_last, spread);
}

}  // namespace sotd::ops
