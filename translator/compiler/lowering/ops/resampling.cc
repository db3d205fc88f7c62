// Ops that give an image other sides: interpolation, padding and pixel shuffles. The first two work
// one axis at a time.

#include <array>
#include <string>

#include "translator/compiler/lowering/ops/families.h"

namespace sotd::compiler {
namespace {

// How many pixels of the input one of the result stands for.
Term SamplingRatio(const Site& site, const Size& from, const Size& to, double scale) {
  const Term in = site.builder.Integer(from);
  const Term out = site.builder.Integer(to);
  if (site.Flag("align_corners")) return IfLess(1.0, out, (in - 1.0) / (out - 1.0), 0.0);
  return scale > 0 ? site.builder.Constant(1 / scale) : in / out;
}

Term Sampled(const Site& site, Term x, int64_t axis, Term ratio) {
  const Size& size = x.shape()[axis];
  const Term position = Positions(site.builder, site.ResultShape(), axis);
  const Term last = site.builder.Integer(size - 1);
  const auto pixels_at = [&](Term index) { return Gather(x, Clamp(index, 0.0, last), axis); };
  const bool aligns_corners = site.Flag("align_corners");
  if (site.Name("mode") == "nearest") {
    return pixels_at(Converted(ratio * position + (aligns_corners ? 0.5 : 0), DType::kInt64));
  }
  const bool aligns_centers = !aligns_corners && site.Int("align_mode") == 0;
  const Term exact = aligns_centers ? ratio * (position + 0.5) - 0.5 : ratio * position;
  const Term source = IfLess(exact, 0.0, 0.0, exact);
  const Term before = Converted(source, DType::kInt64);
  const Term share = source - before;
  return pixels_at(before) * (1.0 - share) + pixels_at(before + 1.0) * share;
}

// For a side of one pixel, some of Paddle's kernels take the first sample instead of the middle:
// both bilinear ones, and the gradient of the linear one.
Term Resampled(const Site& site, Term x, int64_t axis, double scale) {
  const Size& size = site.ResultShape()[axis];
  const Term ratio = SamplingRatio(site, x.shape()[axis], size, scale);
  const std::string mode = site.Name("mode");
  const bool may_be_single = !size.is_constant() || size == 1;
  if (!may_be_single || (mode != "linear" && mode != "bilinear")) {
    return Sampled(site, x, axis, ratio);
  }
  const Term from_first =
      Sampled(site, x, axis, IfLess(1.0, site.builder.Integer(size), ratio, 0.0));
  if (mode == "bilinear") return from_first;
  return WithGradientOf(Sampled(site, x, axis, ratio), from_first);
}

Results Interpolate(Site& site) {
  static constexpr auto kSides = std::to_array({"width_scale", "height_scale", "depth_scale"});
  Term x = site[0];
  if (site.Name("mode") == "bicubic") return {};
  if (x.shape() == site.ResultShape()) return {x};
  // Paddle copies an image whose sides all stay, whatever the scale.
  Size change = 0;
  for (const int64_t axis : DifferingAxes(x.shape(), site.ResultShape())) {
    const Size difference = site.ResultShape()[axis] - x.shape()[axis];
    change = change + difference * difference;
  }
  if (site.Real(kSides[0]) > 0) site.builder.RequireAtLeast(change, 1);
  const int64_t last_side = x.rank() - (site.Flag("channels_last") ? 2 : 1);
  for (int64_t side = 0; side < x.rank() - 2; ++side) {
    x = Resampled(site, x, last_side - side, site.Real(kSides.at(side)));
  }
  return {x};
}

Term PaddedWithPixels(const Site& site, Term x, int64_t axis, const Size& before) {
  const Term size = site.builder.Integer(x.shape()[axis]);
  const Term last = site.builder.Integer(x.shape()[axis] - 1);
  Term index = Positions(site.builder, site.ResultShape(), axis) - site.builder.Integer(before);
  if (site.Name("mode") == "reflect") index = last - Abs(last - Abs(index));
  if (site.Name("mode") == "circular") index = index - FloorDivide(index, size) * size;
  return Gather(x, Clamp(index, 0.0, last), axis);
}

Results Pad(Site& site) {
  const Shape before = site.Sizes("before");
  const Shape after = site.Sizes("after");
  if (site.op.form.operands[1].is_tensor()) return {};
  Term x = site[0];
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    if (before[axis] == 0 && after[axis] == 0) continue;
    if (!site.builder.RequireAtLeast(before[axis], 0) ||
        !site.builder.RequireAtLeast(after[axis], 0)) {
      return {};
    }
    x = site.Name("mode") == "constant"
            ? PaddedWithValue(x, axis, before[axis], after[axis], site.AsResult(1))
            : PaddedWithPixels(site, x, axis, before[axis]);
  }
  return {x};
}

// Splits the axes of an NCHW image, reorders them, and merges them again.
Results Rearranged(const Site& site, Shape (*split)(const Shape& image, int64_t factor),
                   const Dims& order) {
  const Dims to_nchw = site.Flag("channels_last") ? Dims{0, 3, 1, 2} : AxesBetween(0, 4);
  const Term image = Transpose(site[0], to_nchw);
  const Term moved = Transpose(Reshape(image, split(image.shape(), site.Int("factor"))), order);
  return {Transpose(Reshape(moved, Permuted(site.ResultShape(), to_nchw)), Inverse(to_nchw))};
}

Results PixelShuffle(Site& site) {
  return Rearranged(
      site, [](const Shape& s, int64_t r) { return Shape{s[0], s[1] / (r * r), r, r, s[2], s[3]}; },
      {0, 1, 4, 2, 5, 3});
}

Results PixelUnshuffle(Site& site) {
  return Rearranged(
      site, [](const Shape& s, int64_t r) { return Shape{s[0], s[1], s[2] / r, r, s[3] / r, r}; },
      {0, 1, 3, 5, 2, 4});
}

Results ChannelShuffle(Site& site) {
  return Rearranged(site,
                    [](const Shape& s, int64_t r) {
                      return Shape{s[0], r, s[1] / r, s[2], s[3]};
                    },
                    {0, 2, 1, 3, 4});
}

}  // namespace

Lowerings ResamplingLowerings() {
  return {
      {"interpolate", Interpolate},        {"pad", Pad},
      {"pixel_shuffle", PixelShuffle},     {"pixel_unshuffle", PixelUnshuffle},
      {"channel_shuffle", ChannelShuffle},
  };
}

}  // namespace sotd::compiler
