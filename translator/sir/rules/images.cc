// Ops that resample images, or move pixels between their channels and sides.

#include <cmath>

#include "translator/sir/rules/shapes.h"

namespace sotd::sir {
namespace {

// The side times the scale, rounded down.
absl::StatusOr<Size> ScaledSide(Context& call, const Size& side, double scale) {
  constexpr int64_t kFinest = 1024;  // Multiples of its inverse are exact in either precision.
  const bool is_moderate = scale > 0 && scale <= kFinest;
  if (!is_moderate) return NotSupported("such a scale");
  if (scale * kFinest == std::trunc(scale * kFinest)) {
    return side * static_cast<int64_t>(scale * kFinest) / kFinest;
  }
  const int64_t size = call.Fix(side);
  const auto scaled = static_cast<int64_t>(static_cast<double>(size) * scale);
  if (scaled != static_cast<int64_t>(static_cast<float>(size) * static_cast<float>(scale))) {
    return NotSupported("a size that depends on rounding");
  }
  return scaled;
}

Outcome Interpolate(Context& call) {
  Tensor x = call.tensor("x");
  const std::string mode(call.text("mode"));
  const int sides = x.rank() - 2;
  const bool fits_mode = mode == "linear"      ? sides == 1
                         : mode == "trilinear" ? sides == 3
                                               : sides == 2 || (sides == 3 && mode == "nearest");
  const std::vector<Argument>& scales = call.argument("scales").items;
  if (call.has("size") || call.has("sizes") || call.has("scale") || !fits_mode ||
      call.rule().callee != mode + "_interp" || (!scales.empty() && std::ssize(scales) != sides)) {
    return NotSupported("such an interpolation");
  }
  const bool channels_last = call.text("format").ends_with('C');
  Context::Attributes attributes = {{"mode", mode},
                                    {"align_corners", call.flag("align_corners")},
                                    {"align_mode", call.integer("align_mode")},
                                    {"channels_last", channels_last}};
  for (int side = 0; side < sides; ++side) {
    constexpr std::string_view kSides[] = {"depth", "height", "width"};
    const std::string name(kSides[3 - sides + side]);
    Size& size = x.shape[side + (channels_last ? 1 : 2)];
    const double* scale = scales.empty() ? nullptr : scales[side].constant.As<double>();
    if (scales.empty()) {
      size = call.size(name);
    } else if (scale != nullptr && call.size(name) == -1) {
      ASSIGN_OR_RETURN(size, ScaledSide(call, size, *scale));
      attributes.emplace_back(name + "_scale", *scale);
    } else {
      return NotSupported("such a scale");
    }
    if (!call.Less(0, size)) return NotSupported("a side without pixels");
  }
  call.Describe({"x"}, std::move(attributes));
  return call.New(x.dtype, std::move(x.shape));
}

Outcome ShufflePixels(Context& call) {
  Tensor x = call.tensor("x");
  const int64_t factor = call.integer("factor");
  const bool channels_last = call.text("format") == "NHWC";
  if (x.rank() != 4 || factor < 1 || (!channels_last && call.text("format") != "NCHW")) {
    return NotSupported("such a shuffle");
  }
  const std::string_view kind = call.rule().callee;
  for (int axis = 1; axis < 4; ++axis) {
    const bool is_channels = axis == (channels_last ? 3 : 1);
    Size& size = x.shape[axis];
    if (kind == "channel_shuffle") {
      if (is_channels && !call.Equal(size % factor, 0)) return WouldRaise("the groups are uneven");
      continue;
    }
    const int64_t block = is_channels ? factor * factor : factor;
    const bool shrinks = is_channels == (kind == "pixel_shuffle");
    if (shrinks && !call.Equal(size % block, 0)) return WouldRaise("the blocks are uneven");
    size = shrinks ? size / block : size * block;
  }
  call.Describe({"x"}, {{"factor", factor}, {"channels_last", channels_last}});
  return call.New(x.dtype, std::move(x.shape));
}

Outcome SampleGrid(Context& call) {
  const Tensor x = call.tensor("x");
  const Tensor grid = call.tensor("grid");
  RETURN_IF_ERROR(SameDType(call, x, grid));
  if (x.rank() != 4 || grid.rank() != 4 || !call.Equal(grid.shape[3], 2) ||
      !call.Equal(x.shape[0], grid.shape[0])) {
    return NotSupported("such a grid");
  }
  return call.New(x.dtype, {x.shape[0], x.shape[1], grid.shape[1], grid.shape[2]});
}

// The shape is that of the images. The grid has a position for each of their pixels.
Outcome AffineGrid(Context& call) {
  const Tensor x = call.tensor("x");
  Shape shape = call.sizes("shape");
  const int64_t sides = std::ssize(shape) - 2;
  if ((sides != 2 && sides != 3) || !AreAtLeast(call, shape, 1) ||
      !call.Equal(x.shape, {shape[0], sides, sides + 1})) {
    return NotSupported("such a grid");
  }
  shape.erase(shape.begin() + 1);
  shape.emplace_back(sides);
  return call.New(x.dtype, std::move(shape));
}

// The paddings are those before both sides, then those after.
Outcome UnfoldPatches(Context& call) {
  const Tensor x = call.tensor("x");
  const Shape kernel = call.sizes("kernel");
  const Shape strides = call.sizes("strides");
  const Shape paddings = call.sizes("paddings");
  const Shape dilations = call.sizes("dilations");
  const auto is_pair = [&](const Shape& sizes) {
    return sizes.size() == 2 && AreAtLeast(call, sizes, 1);
  };
  if (x.rank() != 4 || !is_pair(kernel) || !is_pair(strides) || !is_pair(dilations) ||
      paddings.size() != 4 || !AreAtLeast(call, paddings, 0)) {
    return NotSupported("such a window");
  }
  Size patches = 1;
  for (int side = 0; side < 2; ++side) {
    const Size slack = x.shape[2 + side] + paddings[side] + paddings[side + 2] -
                       dilations[side] * (kernel[side] - 1) - 1;
    if (call.Less(slack, 0)) return NotSupported("a window that is larger than the image");
    patches = patches * (slack / strides[side] + 1);
  }
  return call.New(x.dtype, {x.shape[0], x.shape[1] * ElementCount(kernel), patches});
}

}  // namespace

std::vector<Rule> ImageRules() {
  constexpr std::string_view kShuffle = "Tensor x|input, int factor, str format";
  std::vector<Rule> rules = {
      {"pixel_shuffle", kShuffle, ShufflePixels, kFloats},
      {"pixel_unshuffle", kShuffle, ShufflePixels, kFloats},
      {"channel_shuffle", kShuffle, ShufflePixels, kFloats},
      {"grid_sample", "Tensor x, Tensor grid, str mode, str padding, bool align_corners",
       SampleGrid, kFloats},
      {"affine_grid", "Tensor x, sizes shape, bool align_corners", AffineGrid, kFloats},
      {"unfold", "Tensor x, ints kernel, ints strides, ints paddings, ints dilations",
       UnfoldPatches, kFloats},
  };
  for (const std::string_view name : {"nearest_interp", "linear_interp", "bilinear_interp",
                                      "bicubic_interp", "trilinear_interp"}) {
    rules.push_back({name,
                     "Tensor x, any size, any sizes, any scale, str format, size depth, "
                     "size height, size width, any scales, str mode, bool align_corners, "
                     "int align_mode",
                     Interpolate, kFloats, 0, "interpolate"});
  }
  return rules;
}

}  // namespace sotd::sir
