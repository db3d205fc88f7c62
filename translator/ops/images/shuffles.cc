// Ops that move pixels between the channels and the sides of images, or between frames.

#include "translator/ops/family.h"

namespace sotd::ops {
namespace {

// Splits the axes of an NCHW image, reorders them, and merges them again.
Term Rearranged(const Site& site, const forms::Shuffle& form,
                Shape (*split)(const Shape& image, int64_t factor), const Dims& order) {
  const Dims to_nchw = form.channels_last ? Dims{0, 3, 1, 2} : AxesBetween(0, 4);
  const Term image = Transpose(site[0], to_nchw);
  const Term moved = Transpose(Reshape(image, split(image.shape(), form.factor)), order);
  return Transpose(Reshape(moved, Permuted(site.ResultShape(), to_nchw)), Inverse(to_nchw));
}

}  // namespace

Outcome ShuffleRule(Context& call) {
  Tensor x = call.tensor("x");
  const int64_t factor = call.integer("factor");
  const bool channels_last = call.text("format") == "NHWC";
  if (x.rank() != 4 || factor < 1 || (!channels_last && call.text("format") != "NCHW")) {
    return NotSupported("such a shuffle");
  }

  for (int axis = 1; axis < 4; ++axis) {
    const bool is_channels = axis == (channels_last ? 3 : 1);
    Size& size = x.shape[axis];
    if (Spells(call, Kind::kChannelShuffle)) {
      if (is_channels && !call.Equal(size % factor, 0)) return WouldRaise("the groups are uneven");
      continue;
    }
    const int64_t block = is_channels ? factor * factor : factor;
    const bool shrinks = is_channels == Spells(call, Kind::kPixelShuffle);
    if (shrinks && !call.Equal(size % block, 0)) return WouldRaise("the blocks are uneven");
    size = shrinks ? size / block : size * block;
  }
  call.Describe({"x"}, forms::Shuffle{.factor = factor, .channels_last = channels_last});
  return call.New(x.dtype, std::move(x.shape));
}

Lowered LowerPixelShuffle(Site& site, const forms::Shuffle& form) {
  return Rearranged(
      site, form,
      [](const Shape& s, int64_t r) { return Shape{s[0], s[1] / (r * r), r, r, s[2], s[3]}; },
      {0, 1, 4, 2, 5, 3});
}

Lowered LowerPixelUnshuffle(Site& site, const forms::Shuffle& form) {
  return Rearranged(
      site, form,
      [](const Shape& s, int64_t r) { return Shape{s[0], s[1], s[2] / r, r, s[3] / r, r}; },
      {0, 1, 3, 5, 2, 4});
}

Lowered LowerChannelShuffle(Site& site, const forms::Shuffle& form) {
  return Rearranged(site, form,
                    [](const Shape& s, int64_t r) {
                      return Shape{s[0], r, s[1] / r, s[2], s[3]};
                    },
                    {0, 2, 1, 3, 4});
}

// The images are the frames of clips.
Outcome TemporalShiftRule(Context& call) {
  const Tensor x = call.tensor("x");
  const int64_t frames = call.integer("frames");
  const auto share = static_cast<float>(call.real("share"));
  const int64_t axis = call.text("format") == "NHWC" ? 3 : 1;
  if (x.rank() != 4 || frames < 2 || !(share > 0 && share < 0.5) ||
      (axis == 1 && call.text("format") != "NCHW") || !call.Equal(x.shape[0] % frames, 0)) {
    return NotSupported("such a shift");
  }
  const auto channels = static_cast<float>(call.Fix(x.shape[axis]));
  return Mapped(call, forms::TemporalShift{.frames = frames,
                                           .channel_axis = axis,
                                           .delayed = static_cast<int64_t>(channels * share),
                                           .moved = static_cast<int64_t>(channels * 2 * share)});
}

Lowered LowerTemporalShift(Site& site, const forms::TemporalShift& form) {
  const Shape& shape = site[0].shape();
  const Term clips =
      Reshape(site[0], {shape[0] / form.frames, form.frames, shape[1], shape[2], shape[3]});
  const int64_t axis = form.channel_axis + 1;
  std::vector<Term> parts;
  const auto add = [&](int64_t begin, const Size& end, int64_t before, int64_t after) {
    if (end == begin) return;
    const Term kept =
        Slice(Slice(clips, axis, begin, end - begin), 1, after, form.frames - before - after);
    parts.push_back(PaddedWithValue(kept, 1, before, after, site.builder.Constant(0)));
  };
  add(0, form.delayed, 1, 0);
  add(form.delayed, form.moved, 0, 1);
  add(form.moved, clips.shape()[axis], 0, 0);
  return Reshape(Concat(parts, axis), shape);
}

}  // namespace sotd::ops
