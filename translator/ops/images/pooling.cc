// Maxima and averages of windows.

#include <algorithm>
#include <cfloat>
#include <functional>
#include <numeric>

#include "translator/ops/family.h"
#include "translator/ops/images/volumes.h"
#include "translator/ops/images/windows.h"

namespace sotd::ops {
namespace {

const Definition& PoolForm(bool takes_maxima, bool is_adaptive, size_t sides) {
  const auto by_sides = [&](Kind of_two, Kind of_three) { return sides == 2 ? of_two : of_three; };
  if (is_adaptive) {
    return DefinitionOf(takes_maxima
                            ? by_sides(Kind::kAdaptiveMaxPool2d, Kind::kAdaptiveMaxPool3d)
                            : by_sides(Kind::kAdaptiveAveragePool2d, Kind::kAdaptiveAveragePool3d));
  }
  return DefinitionOf(takes_maxima ? by_sides(Kind::kMaxPool2d, Kind::kMaxPool3d)
                                   : by_sides(Kind::kAveragePool2d, Kind::kAveragePool3d));
}

template <size_t kSides>
Outcome Pool(Context& call) {
  const Tensor x = call.tensor("x");
  ASSIGN_OR_RETURN(const Images images, ImagesOf(call, x, kSides));
  const Shape kernel = call.sizes("kernel");
  const std::string_view type = call.has("type") ? call.text("type") : "max";
  if ((type != "max" && type != "avg") || call.flag("global") || kernel.size() != kSides ||
      !AreAtLeast(call, kernel, 1)) {
    return NotSupported("such a pool");
  }

  // A window that grows with the image is one way to spell a pool over all of it.
  const Ints paddings = call.integers("paddings");
  const bool covers_all = !AreConstants(kernel) && kernel == images.sides &&
                          std::ranges::count(paddings, 0) == std::ssize(paddings) &&
                          call.text("algorithm") != "SAME";
  if (call.flag("adaptive") || covers_all) {
    call.DescribeAs(PoolForm(type == "max", /*is_adaptive=*/true, kSides), {"x"},
                    forms::Channels{images.channels_last});
    return call.New(
        x.dtype, images.With(images.channels, call.flag("adaptive") ? kernel : Shape(kSides, 1)));
  }
  ASSIGN_OR_RETURN(const Window window, WindowOf(call, images, kernel));
  ASSIGN_OR_RETURN(const Shape whole, WindowCounts(call, images, window, false));
  ASSIGN_OR_RETURN(const Shape sides, WindowCounts(call, images, window, call.flag("ceil_mode")));
  for (size_t side = 0; side < images.sides.size(); ++side) {
    const Size last_start = (sides[side] - 1) * window.strides[side] - window.padding_before[side];
    if (!call.Less(last_start, images.sides[side]) ||
        window.padding_before[side] >= window.size[side]) {
      return NotSupported("a window that holds only padding");
    }
  }
  call.DescribeAs(PoolForm(type == "max", /*is_adaptive=*/false, kSides), {"x"},
                  forms::Pool{.kernel = window.size,
                              .strides = window.strides,
                              .padding_before = window.padding_before,
                              .padding_after = window.padding_after,
                              .ceil_mode = sides != whole,
                              .exclusive = call.flag("exclusive"),
                              .channels_last = images.channels_last});
  return call.New(x.dtype, images.With(images.channels, sides));
}

// Also returns where each maximum lies in its image.
template <size_t kSides>
Outcome PoolWithIndex(Context& call) {
  ASSIGN_OR_RETURN(Argument maxima, Pool<kSides>(call));
  if (Is(call.op(), Kind::kMaxPool2d) || Is(call.op(), Kind::kMaxPool3d))
    call.op().form.definition = call.rule().form;
  const Shape shape = call.op().results[0].meta.shape;
  return Argument::Tuple({std::move(maxima), call.New(DType::kInt32, shape)});
}

double AreaOf(const Window& window) {
  return std::accumulate(window.size.begin(), window.size.end(), 1.0, std::multiplies());
}

Window PoolWindow(const forms::Pool& form) {
  return {.size = form.kernel,
          .strides = form.strides,
          .dilations = Dims(form.kernel.size(), 1),
          .padding_before = form.padding_before,
          .padding_after = form.padding_after};
}

Term SlidWide(Primitive primitive, Term image, const Window& window, const Shape& shape) {
  const Term wide = WithManyChannels(image);
  Shape pooled = shape;
  std::copy_n(wide.shape().begin(), 2, pooled.begin());
  return Reshape(Slide(primitive, {wide}, window, pooled), shape);
}

absl::StatusOr<Term> MaxPooled(const forms::Pool& form, Term image, const Shape& shape) {
  constexpr int64_t kMostCopies = 4;
  const Window window = PoolWindow(form);
  RETURN_IF_ERROR(CheckWindow(*image.builder, window, image.shape(), shape, form.ceil_mode));
  if (CopiesForMaxPool(window) > kMostCopies) return Refuse("its windows overlap too much");
  return SlidWide(Primitive::kMaxPool, image, window, shape);
}

// Large windows that overlap share the sums of their columns.
Term SumsOfWindows(Term image, const Window& window, const Shape& shape) {
  constexpr int64_t kLeastOverlap = 5;
  const auto overlaps = [&](int side) {
    return window.size[side] >= kLeastOverlap * window.strides[side];
  };
  if (window.size.size() != 2 || !overlaps(0) || !overlaps(1))
    return SlidWide(Primitive::kSumPool, image, window, shape);
  for (int side = 0; side < 2; ++side) {
    Window line = window;
    line.size[1 - side] = line.strides[1 - side] = 1;
    line.padding_before[1 - side] = line.padding_after[1 - side] = 0;
    Shape summed = image.shape();
    summed[2 + side] = shape[2 + side];
    image = SlidWide(Primitive::kSumPool, image, line, summed);
  }
  return image;
}

absl::StatusOr<Term> AveragePooled(const forms::Pool& form, Term image, const Shape& shape) {
  const Window window = PoolWindow(form);
  RETURN_IF_ERROR(CheckWindow(*image.builder, window, image.shape(), shape, form.ceil_mode));
  const Term sums = SumsOfWindows(image, window, shape);
  const Dims none(window.size.size());
  const bool is_padded = window.padding_before != none || window.padding_after != none;
  const bool counts_padding = is_padded && !form.exclusive;
  // Paddle then counts the padding before the image on both sides, and nothing beyond that.
  if (counts_padding && (window.padding_before != window.padding_after || form.ceil_mode)) {
    return Refuse("it counts uneven padding");
  }
  if (counts_padding || (!is_padded && !form.ceil_mode)) return sums / AreaOf(window);
  const Term ones = image.builder->Constant(1, Collapsed(image.shape(), {0, 1}));
  return sums / SumsOfWindows(ones, window, Collapsed(shape, {0, 1}));
}

// The means of `count` stretches that cover an axis, and may overlap.
Term MeansOfStretches(Term x, int64_t axis, const Size& count) {
  const auto [places, is_inside, lengths] = AdaptiveWindows(*x.builder, x.shape()[axis], count);
  Shape shape = x.shape();
  shape[axis] = count;
  Shape split = shape;
  split.insert(split.begin() + axis, places.shape()[0]);
  const auto along = [&](Term each) {
    Shape line(split.size(), 1);
    std::ranges::copy(each.shape(), line.begin() + axis);
    return Reshape(each, line);
  };
  const Term taps = Reshape(Gather(x, AlongAxis(places, x.rank(), axis), axis), split);
  return Reshape(Sum(IfEqual(along(is_inside), 0.0, 0.0, taps), {axis}) / along(lengths), shape);
}

absl::StatusOr<Term> AdaptivelyAveraged(Term image, const Shape& shape) {
  const Dims sides = AxesBetween(2, image.rank());
  if (CountOf(SidesOf(shape)) == 1) return Mean(image, sides);
  Dims size;
  for (const int64_t side : sides) {
    const Size ratio = image.shape()[side] / shape[side];
    if (ratio.is_constant() && Divides(shape[side], image.shape()[side]))
      size.push_back(ratio.hint());
  }
  if (size.size() == sides.size()) {
    const Dims none(size.size());
    const Window window = {size, size, Dims(size.size(), 1), none, none};
    return SlidWide(Primitive::kSumPool, image, window, shape) / AreaOf(window);
  }
  for (const int64_t side : sides) image = MeansOfStretches(image, side, shape[side]);
  return image;
}

}  // namespace

Outcome Pool2dRule(Context& call) { return Pool<2>(call); }
Outcome Pool3dRule(Context& call) { return Pool<3>(call); }
Outcome Pool2dWithIndexRule(Context& call) { return PoolWithIndex<2>(call); }
Outcome Pool3dWithIndexRule(Context& call) { return PoolWithIndex<3>(call); }

Lowered LowerMaxPool(Site& site, const forms::Pool& form) {
  return WithChannelsFirst(site, form.channels_last, std::bind_front(MaxPooled, form));
}

Lowered LowerAveragePool(Site& site, const forms::Pool& form) {
  return WithChannelsFirst(site, form.channels_last, std::bind_front(AveragePooled, form));
}

Lowered LowerAdaptiveAveragePool(Site& site, const forms::Channels& form) {
  return WithChannelsFirst(site, form.channels_last, AdaptivelyAveraged);
}

}  // namespace sotd::ops
