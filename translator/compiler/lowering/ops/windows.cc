// Convolutions and pooling.

#include <algorithm>
#include <cfloat>
#include <functional>
#include <numeric>

#include "translator/compiler/lowering/ops/families.h"
#include "translator/compiler/lowering/volumes.h"

namespace sotd::compiler {
namespace {

// Takes an image of two or three sides and the shape of the result, both with channels first.
using ImageLowering = std::optional<Term> (*)(const Site& site, Term image, const Shape& shape);

template <ImageLowering kLowering>
Results InEitherFormat(Site& site) {
  Dims order = AxesBetween(0, site[0].rank());
  if (site.Flag("channels_last")) std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  const std::optional<Term> y = kLowering(site, Transpose(site[0], Inverse(order)),
                                          Permuted(site.ResultShape(), Inverse(order)));
  return y ? Results{Transpose(*y, order)} : Results{};
}

Shape SidesOf(const Shape& image) { return {image.begin() + 2, image.end()}; }

double AreaOf(const Window& window) {
  return std::accumulate(window.size.begin(), window.size.end(), 1.0, std::multiplies());
}

// Nothing if a window could lie wholly in the padding, or the last one of a convolution
// reaches past it.
std::optional<Window> WindowOf(const Site& site, const Shape& image, const Shape& shape,
                               Window window) {
  window.strides = site.Ints("strides");
  window.padding_before = site.Ints("padding_before");
  window.padding_after = site.Ints("padding_after");
  if (window.size.empty()) return std::nullopt;
  for (size_t i = 0; i < window.size.size(); ++i) {
    const int64_t span = (window.size[i] - 1) * window.dilations[i] + 1;
    const auto [least, most] = std::minmax(window.padding_before[i], window.padding_after[i]);
    const Size padded = image[2 + i] + least + most;
    if (least < 0 || most >= span) return std::nullopt;
    if (site.Flag("ceil_mode")) continue;
    if (!site.builder.RequireAtLeast(padded, span) ||
        !site.builder.RequireEqual((padded - span) / window.strides[i] + 1, shape[2 + i])) {
      return std::nullopt;
    }
  }
  return window;
}

Window FilterWindow(const Site& site) {
  const Shape size = SidesOf(site[1].shape());
  return {.size = sir::AreConstants(size) ? sir::Hints(size) : Dims{},
          .dilations = site.Ints("dilations"),
          .groups = site.Int("groups")};
}

std::optional<Term> Convolution(const Site& site, Term image, const Shape& shape) {
  const std::optional<Window> window = WindowOf(site, image.shape(), shape, FilterWindow(site));
  if (!window) return std::nullopt;
  return Slide(Primitive::kConvolution, {image, site[1]}, *window, shape);
}

std::optional<Term> TransposedConvolution(const Site& site, Term image, const Shape& shape) {
  const std::optional<Window> window = WindowOf(site, shape, image.shape(), FilterWindow(site));
  if (!window) return std::nullopt;
  return Slide(Primitive::kConvolutionImageGradient, {image, site[1]}, *window, shape);
}

std::optional<Window> PoolWindow(const Site& site, Term image, const Shape& shape) {
  const Dims size = site.Ints("kernel");
  return WindowOf(site, image.shape(), shape, {.size = size, .dilations = Dims(size.size(), 1)});
}

std::optional<Term> MaxPool(const Site& site, Term image, const Shape& shape) {
  constexpr int64_t kMostCopies = 4;
  const std::optional<Window> window = PoolWindow(site, image, shape);
  if (!window || CopiesForMaxPool(*window) > kMostCopies) return std::nullopt;
  return Slide(Primitive::kMaxPool, {image}, *window, shape);
}

std::optional<Term> AveragePool(const Site& site, Term image, const Shape& shape) {
  const std::optional<Window> window = PoolWindow(site, image, shape);
  if (!window) return std::nullopt;
  const Term sums = Slide(Primitive::kSumPool, {image}, *window, shape);
  const Dims none(window->size.size());
  const bool is_padded = window->padding_before != none || window->padding_after != none;
  const bool counts_padding = is_padded && !site.Flag("exclusive");
  // Paddle then counts the padding before the image on both sides, and nothing beyond that.
  if (counts_padding &&
      (window->padding_before != window->padding_after || site.Flag("ceil_mode"))) {
    return std::nullopt;
  }
  if (counts_padding || (!is_padded && !site.Flag("ceil_mode"))) return sums / AreaOf(*window);
  const Term ones = site.builder.Constant(1, Collapsed(image.shape(), {0, 1}));
  return sums / Slide(Primitive::kSumPool, {ones}, *window, Collapsed(shape, {0, 1}));
}

// The means of `count` stretches that cover an axis, and may overlap.
Term MeansOfStretches(Term x, int64_t axis, const Size& count) {
  Builder& builder = *x.builder;
  Shape shape = x.shape();
  shape.insert(shape.begin() + axis, 1);
  const Term lines = Reshape(x, shape);
  shape[axis] = count;
  const Term stretch = Positions(builder, shape, axis);
  const Term position = Positions(builder, shape, axis + 1);
  const Term size = builder.Integer(shape[axis + 1]);
  const Term start = FloorDivide(stretch * size, builder.Integer(count));
  const Term end = -FloorDivide(-(stretch + 1.0) * size, builder.Integer(count));
  const Term is_inside = IfLess(position, start, 0.0, IfLess(position, end, 1.0, 0.0));
  shape.erase(shape.begin() + axis + 1);
  return Reshape(Sum(IfEqual(is_inside, 0.0, 0.0, lines), {axis + 1}) / (end - start), shape);
}

std::optional<Term> AdaptiveAveragePool(const Site& /*site*/, Term image, const Shape& shape) {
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
    return Slide(Primitive::kSumPool, {image}, window, shape) / AreaOf(window);
  }
  // Each stretch looks at the whole axis.
  constexpr int64_t kMostStretches = 8;
  for (const int64_t side : sides) {
    if (Typical(shape[side]) > kMostStretches) return std::nullopt;
    image = MeansOfStretches(image, side, shape[side]);
  }
  return image;
}

// The first of equal maxima takes the gradient. The positions are left to Paddle, and so is the op
// without them, which treats NaN otherwise.
Results AdaptiveMaxPool(Site& site) {
  const Shape& in = site[0].shape();
  const Shape& out = site.ResultShape();
  if (site.op.results.size() != 2 || !Divides(out[2], in[2]) || !Divides(out[3], in[3])) return {};
  const Size height = in[2] / out[2];
  const Size width = in[3] / out[3];
  const Term blocks = Reshape(site[0], {in[0], in[1], out[2], height, out[3], width});
  const Term windows = Reshape(Transpose(blocks, {0, 1, 2, 4, 3, 5}),
                               {in[0], in[1], out[2], out[3], height * width});
  const Term most = Gather(windows, PositionOfMax(windows, 4), 4);
  return {Reshape(IfLess(-FLT_MAX, most, most, -FLT_MAX), out)};
}

}  // namespace

Lowerings WindowLowerings() {
  return {
      {"conv2d", InEitherFormat<Convolution>},
      {"conv2d_transpose", InEitherFormat<TransposedConvolution>},
      {"max_pool2d", InEitherFormat<MaxPool>},
      {"avg_pool2d", InEitherFormat<AveragePool>},
      {"adaptive_avg_pool2d", InEitherFormat<AdaptiveAveragePool>},
      {"adaptive_max_pool2d", AdaptiveMaxPool},
      {"conv3d", InEitherFormat<Convolution>},
      {"conv3d_transpose", InEitherFormat<TransposedConvolution>},
      {"max_pool3d", InEitherFormat<MaxPool>},
      {"avg_pool3d", InEitherFormat<AveragePool>},
      {"adaptive_avg_pool3d", InEitherFormat<AdaptiveAveragePool>},
  };
}

}  // namespace sotd::compiler
