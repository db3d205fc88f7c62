// Ops that lay the patches of images out as columns, or add such columns up to images.

#include <algorithm>

#include "translator/ops/family.h"

namespace sotd::ops {
namespace {

absl::StatusOr<forms::Patches> PatchesOf(const Context& call) {
  forms::Patches form = {call.integers("kernel"), call.integers("strides"),
                         call.integers("dilations"), call.integers("paddings")};
  const auto is_pair = [](const Ints& sizes) {
    return sizes.size() == 2 && std::ranges::min(sizes) > 0;
  };
  if (!is_pair(form.kernel) || !is_pair(form.strides) || !is_pair(form.dilations) ||
      form.paddings.size() != 4 || std::ranges::min(form.paddings) < 0) {
    return NotSupported("such a window");
  }
  return form;
}

Size Padded(const forms::Patches& form, const Shape& image, int side) {
  return image[2 + side] + form.paddings[side] + form.paddings[side + 2];
}

// How far a patch can move along the side.
Size Slack(const forms::Patches& form, const Shape& image, int side) {
  return Padded(form, image, side) - Size(form.dilations[side]) * (form.kernel[side] - 1) - 1;
}

// The shape of the columns.
absl::StatusOr<Shape> ColumnsOf(Context& call, const forms::Patches& form, const Shape& image) {
  Size patches = 1;
  for (int side = 0; side < 2; ++side) {
    const Size slack = Slack(form, image, side);
    if (call.Less(slack, 0)) return NotSupported("a window that is larger than the image");
    patches = patches * (slack / form.strides[side] + 1);
  }
  return Shape{image[0], image[1] * form.kernel[0] * form.kernel[1], patches};
}

// For each tap of each patch, its pixel in the padded image. They lie along the last of three axes.
Term PlacesOfTaps(Builder& builder, const forms::Patches& form, const Shape& image) {
  Shape shape(form.kernel.begin(), form.kernel.end());
  for (int side = 0; side < 2; ++side)
    shape.push_back(Slack(form, image, side) / form.strides[side] + 1);
  const auto along = [&](int side) {
    return Positions(builder, shape, side) * builder.Integer(form.dilations[side]) +
           Positions(builder, shape, 2 + side) * builder.Integer(form.strides[side]);
  };
  return AlongAxis(along(0) * builder.Integer(Padded(form, image, 1)) + along(1), 3, 2);
}

}  // namespace

Outcome UnfoldRule(Context& call) {
  const Tensor x = call.tensor("x");
  if (x.rank() != 4) return NotSupported("no batch of images");
  ASSIGN_OR_RETURN(const forms::Patches form, PatchesOf(call));
  ASSIGN_OR_RETURN(Shape shape, ColumnsOf(call, form, x.shape));
  call.Describe({"x"}, form);
  return call.New(x.dtype, std::move(shape));
}

Lowered LowerUnfold(Site& site, const forms::Patches& form) {
  const Shape image = site[0].shape();
  Term x = site[0];
  for (int side = 0; side < 2; ++side)
    x = PaddedWithValue(x, 2 + side, form.paddings[side], form.paddings[side + 2],
                        site.builder.Constant(0));
  const Term pixels = Reshape(x, {image[0], image[1], x.shape()[2] * x.shape()[3]});
  return Reshape(Gather(pixels, PlacesOfTaps(site.builder, form, image), 2), site.ResultShape());
}

Outcome FoldRule(Context& call) {
  const Tensor x = call.tensor("x");
  const Ints sides = call.integers("shape");
  ASSIGN_OR_RETURN(const forms::Patches form, PatchesOf(call));
  if (x.rank() != 3 || sides.size() != 2 || std::ranges::min(sides) < 2 ||
      form.paddings[0] != form.paddings[2] || form.paddings[1] != form.paddings[3]) {
    return NotSupported("such columns");
  }
  Shape image = {x.shape[0], x.shape[1] / form.kernel[0] / form.kernel[1], sides[0], sides[1]};
  ASSIGN_OR_RETURN(const Shape columns, ColumnsOf(call, form, image));
  if (!call.Equal(columns, x.shape)) return NotSupported("columns of another shape");
  call.Describe({"x"}, form);
  return call.New(x.dtype, std::move(image));
}

Lowered LowerFold(Site& site, const forms::Patches& form) {
  const Shape& image = site.ResultShape();
  const Term places = PlacesOfTaps(site.builder, form, image);
  const Shape padded = {image[0], image[1], Padded(form, image, 0), Padded(form, image, 1)};
  const Term taps = Reshape(site[0], {image[0], image[1], places.shape()[2]});
  Term y = Reshape(ScatterAdd(taps, places, 2, padded[2] * padded[3]), padded);
  for (int side = 0; side < 2; ++side) y = Slice(y, 2 + side, form.paddings[side], image[2 + side]);
  return y;
}

}  // namespace sotd::ops
