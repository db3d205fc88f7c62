#pragma once

// What convolutions and pools share: a window that slides over images of two or three sides.

#include "translator/ops/family.h"

namespace sotd::ops {

using compiler::Window;

struct Images {
  Size batch, channels;
  Shape sides;
  bool channels_last;

  Shape With(const Size& new_channels, Shape shape) const {
    shape.insert(channels_last ? shape.end() : shape.begin(), new_channels);
    shape.insert(shape.begin(), batch);
    return shape;
  }
};

inline Size Extent(const Window& window, size_t side) {
  return Size(window.dilations[side]) * (window.size[side] - 1) + 1;
}
inline Size TotalPadding(const Window& window, size_t side) {
  return Size(window.padding_before[side]) + window.padding_after[side];
}

absl::StatusOr<Images> ImagesOf(const Context& call, const Tensor& x, size_t side_count);
// From the call's strides, dilations and paddings.
absl::StatusOr<Window> WindowOf(Context& call, const Images& images, const Shape& kernel);
// How often the window fits along each side.
absl::StatusOr<Shape> WindowCounts(Context& call, const Images& images, const Window& window,
                                   bool round_up);

// Of a shape with channels first.
inline Shape SidesOf(const Shape& image) { return {image.begin() + 2, image.end()}; }

// Refuses a window that the primitives cannot slide over `image` to give `shape`.
absl::Status CheckWindow(Builder& builder, const Window& window, const Shape& image,
                         const Shape& shape, bool rounds_up);

// The pixels of the windows along one side, with a row for each tap and a column for each window.
struct Taps {
  Term places;     // A tap that lies outside its window has the nearest pixel that does not.
  Term is_inside;  // 1 or 0.
  Term lengths;    // One row.
};
// So many that cover a side of that size as evenly as they can.
Taps AdaptiveWindows(Builder& builder, const Size& size, const Size& count);

// Takes the image and the shape of the result, both with channels first.
using ImageLowering = absl::FunctionRef<absl::StatusOr<Term>(Term image, const Shape& shape)>;
Lowered WithChannelsFirst(const Site& site, bool channels_last, ImageLowering lowering);

// Pools take a vector of channels at a time. So if there are few, the images of the batch become
// the channels of one.
Term WithManyChannels(Term image);

}  // namespace sotd::ops
