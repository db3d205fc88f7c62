// Interpolation. It takes one axis at a time, unless its bits must be Paddle's.

#include <array>
#include <cmath>
#include <string>

#include "translator/ops/family.h"

namespace sotd::ops {
namespace {

using forms::Sampling;

bool TakesSides(Sampling mode, int sides) {
  switch (mode) {
    case Sampling::kNearest:
      return sides == 2 || sides == 3;
    case Sampling::kLinear:
      return sides == 1;
    case Sampling::kBilinear:
    case Sampling::kBicubic:
      return sides == 2;
    case Sampling::kTrilinear:
      return sides == 3;
  }
  return false;
}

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

// What the tensors of that argument hold, one after another.
absl::StatusOr<Shape> SidesInTensors(Context& call, const Argument& tensors) {
  Shape sides;
  for (const Argument& item : tensors.is_sequence() ? tensors.items : std::vector{tensors}) {
    if (!call.IsTensor(item) || !IsInteger(call.TensorOf(item).dtype))
      return NotSupported("such sizes");
    const std::optional<Shape> contents = call.ContentsOf(item.value);
    if (!contents) return call.LacksElements(tensors, "a tensor gives the size");
    sides.insert(sides.end(), contents->begin(), contents->end());
  }
  return sides;
}

// How many pixels of the input one of the result stands for.
Term SamplingRatio(const Site& site, const forms::Interpolate& form, const Size& from,
                   const Size& to, double scale) {
  const Term in = site.builder.Integer(from);
  const Term out = site.builder.Integer(to);
  if (form.align_corners) return IfLess(1.0, out, (in - 1.0) / (out - 1.0), 0.0);
  return scale > 0 ? site.builder.Constant(1 / scale) : in / out;
}

// The ratio of a kernel that takes the first sample for a side of one pixel.
Term ZeroIfSingle(Term ratio, const Size& size) {
  return IfLess(1.0, ratio.builder->Integer(size), ratio, 0.0);
}

// The weight of a pixel at that distance in Keys's cubic convolution, as Paddle parametrizes it.
Term CubicWeight(Term distance, bool is_near) {
  constexpr double kA = -0.75;
  return is_near ? ((kA + 2) * distance - (kA + 3)) * distance * distance + 1.0
                 : ((kA * distance - 5 * kA) * distance + 8 * kA) * distance - 4 * kA;
}

// Two neighbouring pixels, and their shares in each sample between them.
struct Neighbours {
  std::array<Term, 2> indices, weights;
};

// The place of a sample is computed in `precision`, and then rounded to float32.
Neighbours NeighboursOf(const Site& site, const forms::Interpolate& form, int64_t axis, Term ratio,
                        DType precision) {
  const Term position = Positions(site.builder, site.ResultShape(), axis);
  const Term last = site.builder.Integer(site[0].shape()[axis] - 1);
  const Term step = Converted(ratio, precision);
  const bool aligns_centers = !form.align_corners && form.align_mode == 0;
  const Term exact =
      Converted(aligns_centers ? step * (position + 0.5) - 0.5 : step * position, ratio.dtype());
  const Term source = IfLess(exact, 0.0, 0.0, exact);
  const Term before = Converted(source, DType::kInt64);
  const Term fraction = source - before;
  return {{Clamp(before, 0.0, last), Clamp(before + 1.0, 0.0, last)}, {1.0 - fraction, fraction}};
}

// Zero just if all sides stay. Paddle then copies the image, whatever the scale.
Size ChangeOfSides(const Site& site) {
  Size change = 0;
  for (const int64_t axis : DifferingAxes(site[0].shape(), site.ResultShape())) {
    const Size difference = site.ResultShape()[axis] - site[0].shape()[axis];
    change = change + difference * difference;
  }
  return change;
}

Term Sampled(const Site& site, const forms::Interpolate& form, Term x, int64_t axis, Term ratio) {
  const Size& size = x.shape()[axis];
  const Term position = Positions(site.builder, site.ResultShape(), axis);
  const Term last = site.builder.Integer(size - 1);
  const auto pixels_at = [&](Term index) { return Gather(x, Clamp(index, 0.0, last), axis); };
  const bool aligns_corners = form.align_corners;
  if (form.mode == Sampling::kNearest) {
    return pixels_at(Converted(ratio * position + (aligns_corners ? 0.5 : 0), DType::kInt64));
  }
  // In a copy, no weight of zero spreads an infinity.
  const auto unless_copied = [&](Term pixel, Term mixed) {
    const Size change = ChangeOfSides(site);
    if (change.is_constant() || !form.scales.empty()) return mixed;
    return IfEqual(site.builder.Integer(change), 0.0, pixel, mixed);
  };
  if (form.mode == Sampling::kBicubic) {
    const Term step = IfLess(1.0, site.builder.Integer(site.ResultShape()[axis]), ratio, 0.0);
    const Term source = aligns_corners ? step * position : step * (position + 0.5) - 0.5;
    const Term before = Converted(Floor(source), DType::kInt64);
    const Term t = source - before;
    return unless_copied(pixels_at(before),
                         pixels_at(before - 1.0) * CubicWeight(t + 1.0, false) +
                             pixels_at(before) * CubicWeight(t, true) +
                             pixels_at(before + 1.0) * CubicWeight(1.0 - t, true) +
                             pixels_at(before + 2.0) * CubicWeight(2.0 - t, false));
  }
  const auto [indices, weights] = NeighboursOf(site, form, axis, ratio, ratio.dtype());
  const Term first = Gather(x, indices[0], axis);
  return unless_copied(first, first * weights[0] + Gather(x, indices[1], axis) * weights[1]);
}

// Bilinear samples with the bits of Paddle's. That weighs each of the four pixels by itself, and
// places rows in float64.
Term SampledAsPaddleDoes(const Site& site, const forms::Interpolate& form) {
  const int64_t first_side = form.channels_last ? 1 : 2;
  const auto along = [&](int64_t side, DType precision) {
    const int64_t axis = first_side + side;
    const Size& size = site.ResultShape()[axis];
    const Term ratio = SamplingRatio(site, form, site[0].shape()[axis], size,
                                     form.scales.empty() ? 0 : form.scales[side]);
    return NeighboursOf(site, form, axis, ZeroIfSingle(ratio, size), precision);
  };
  const Neighbours rows = along(0, DType::kFloat64);
  const Neighbours columns = along(1, DType::kFloat32);
  const auto corner = [&](int row, int column) {
    const Term lines = Gather(site[0], columns.indices[column], first_side + 1);
    return Gather(lines, rows.indices[row], first_side) * rows.weights[row] *
           columns.weights[column];
  };
  return corner(0, 0) + corner(1, 0) + corner(0, 1) + corner(1, 1);
}

// For a side of one pixel, some of Paddle's kernels take the first sample instead of the middle:
// both bilinear ones, and the gradient of the linear one.
Term Resampled(const Site& site, const forms::Interpolate& form, Term x, int64_t axis,
               double scale) {
  const Size& size = site.ResultShape()[axis];
  const Term ratio = SamplingRatio(site, form, x.shape()[axis], size, scale);
  const Sampling mode = form.mode;
  const bool may_be_single = !size.is_constant() || size == 1;
  const bool takes_first =
      mode == Sampling::kBilinear || (site.op.is_of_paddle_3_2 && mode != Sampling::kNearest);
  if (!may_be_single || (mode != Sampling::kLinear && !takes_first)) {
    return Sampled(site, form, x, axis, ratio);
  }
  const Term from_first = Sampled(site, form, x, axis, ZeroIfSingle(ratio, size));
  if (takes_first) return from_first;
  return WithGradientOf(Sampled(site, form, x, axis, ratio), from_first);
}

}  // namespace

Outcome InterpolateRule(Context& call) {
  Tensor x = call.tensor("x");
  const std::string name(call.text("mode"));
  const std::optional<Sampling> mode = Parse<Sampling>(name);
  const int sides = x.rank() - 2;
  const std::vector<Argument>& scales = call.argument("scales").items;
  const bool has_tensors = call.has("size") || call.has("sizes");
  if ((has_tensors && !scales.empty()) || call.has("scale") || !mode || !TakesSides(*mode, sides) ||
      call.rule().callee != name + "_interp" || (!scales.empty() && std::ssize(scales) != sides)) {
    return NotSupported("such an interpolation");
  }
  Shape given = {call.size("depth"), call.size("height"), call.size("width")};
  if (has_tensors) {
    const Argument& sizes = call.has("sizes") ? call.argument("sizes") : call.argument("size");
    ASSIGN_OR_RETURN(given, SidesInTensors(call, sizes));
    if (std::ssize(given) != sides) return NotSupported("another number of sizes");
  }
  const bool channels_last = call.text("format").ends_with('C');
  forms::Interpolate form = {.mode = *mode,
                             .align_corners = call.flag("align_corners"),
                             .align_mode = call.integer("align_mode"),
                             .channels_last = channels_last};
  for (int side = 0; side < sides; ++side) {
    const Size wanted = given.end()[side - sides];
    Size& size = x.shape[side + (channels_last ? 1 : 2)];
    const double* scale = scales.empty() ? nullptr : scales[side].constant.As<double>();
    if (scales.empty()) {
      size = wanted;
    } else if (scale != nullptr && wanted == -1) {
      ASSIGN_OR_RETURN(size, ScaledSide(call, size, *scale));
      form.scales.push_back(*scale);
    } else {
      return NotSupported("such a scale");
    }
    if (!call.Less(0, size)) return NotSupported("a side without pixels");
  }
  call.Describe({"x"}, std::move(form));
  return call.New(x.dtype, std::move(x.shape));
}

Lowered LowerInterpolate(Site& site, const forms::Interpolate& form) {
  Term x = site[0];
  if (IsDouble(x)) return Refuse("Paddle places the samples of doubles in mixed precision");
  if (x.shape() == site.ResultShape()) return x;
  const bool weighs_exactly = site.op.must_be_exact && form.mode != Sampling::kNearest;
  if (!form.scales.empty() || weighs_exactly) site.builder.RequireAtLeast(ChangeOfSides(site), 1);
  if (weighs_exactly) {
    if (form.mode != Sampling::kBilinear || site.op.is_of_paddle_3_2)
      return Refuse(kLastBitDecides);
    return SampledAsPaddleDoes(site, form);
  }
  const int64_t last_side = x.rank() - (form.channels_last ? 2 : 1);
  for (int64_t side = 0; side < x.rank() - 2; ++side) {
    const double scale = form.scales.empty() ? 0 : form.scales.rbegin()[side];
    x = Resampled(site, form, x, last_side - side, scale);
  }
  return x;
}

}  // namespace sotd::ops
