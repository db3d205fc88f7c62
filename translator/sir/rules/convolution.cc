// Ops that slide a window over images.

#include <algorithm>

#include "translator/sir/rules/shapes.h"

namespace sotd::sir {
namespace {

struct Images {
  Size batch, channels;
  Shape sides;  // Height and width.
  bool channels_last;

  Shape With(const Size& new_channels, const Shape& new_sides) const {
    if (channels_last) return {batch, new_sides[0], new_sides[1], new_channels};
    return {batch, new_channels, new_sides[0], new_sides[1]};
  }
};

struct Window {
  Ints kernel, strides, dilations, before, after;

  Size Extent(int side) const { return Size(dilations[side]) * (kernel[side] - 1) + 1; }
  Size Padding(int side) const { return Size(before[side]) + after[side]; }
};

absl::StatusOr<Images> ImagesOf(const Context& call, const Tensor& x) {
  const std::string_view format = call.has("format") ? call.text("format") : "NCHW";
  if (x.rank() != 4) return WouldRaise("not a batch of images");
  if (format == "NHWC") return Images{x.shape[0], x.shape[3], {x.shape[1], x.shape[2]}, true};
  if (format == "NCHW") return Images{x.shape[0], x.shape[1], {x.shape[2], x.shape[3]}, false};
  return NotSupported("this data format");
}

bool IsPositivePair(const Ints& pair) { return pair.size() == 2 && pair[0] > 0 && pair[1] > 0; }

absl::StatusOr<Window> WindowOf(Context& call, const Images& images, Ints kernel) {
  Window window{std::move(kernel), call.integers("strides"),
                call.has("dilations") ? call.integers("dilations") : Ints{1, 1}};
  const Ints given = call.integers("paddings");
  if (!IsPositivePair(window.kernel) || !IsPositivePair(window.strides) ||
      !IsPositivePair(window.dilations) || (given.size() != 2 && given.size() != 4) ||
      std::ranges::min(given) < 0) {
    return NotSupported("such a window");
  }
  const std::string_view algorithm = call.has("algorithm") ? call.text("algorithm") : "EXPLICIT";
  for (size_t side = 0; side < 2; ++side) {
    int64_t before = 0;
    int64_t after = 0;
    if (algorithm == "EXPLICIT") {
      before = given[given.size() == 4 ? 2 * side : side];
      after = given[given.size() == 4 ? 2 * side + 1 : side];
    } else if (algorithm == "SAME") {
      const int64_t last_window = call.Fix((images.sides[side] - 1) % window.strides[side]) + 1;
      const int64_t total = std::max<int64_t>(window.kernel[side] - last_window, 0);
      before = total / 2;
      after = total - before;
      window.dilations[side] = 1;
    } else if (algorithm != "VALID") {
      return NotSupported("this padding algorithm");
    }
    window.before.push_back(before);
    window.after.push_back(after);
  }
  return window;
}

// How often the window fits along each side.
absl::StatusOr<Shape> Positions(Context& call, const Images& images, const Window& window,
                                bool round_up) {
  Shape counts;
  for (int side = 0; side < 2; ++side) {
    const Size slack = images.sides[side] + window.Padding(side) - window.Extent(side);
    if (call.Less(slack, 0)) return NotSupported("a window that is larger than the image");
    const int64_t stride = window.strides[side];
    counts.push_back((slack + (round_up ? stride - 1 : 0)) / stride + 1);
  }
  return counts;
}

absl::StatusOr<Window> WindowOfWeight(Context& call, const Images& images, const Tensor& weight) {
  RETURN_IF_ERROR(SameDType(call, call.tensor("x"), weight));
  if (weight.rank() != 4 || call.integer("groups") < 1) return WouldRaise("a malformed weight");
  return WindowOf(call, images, {call.Fix(weight.shape[2]), call.Fix(weight.shape[3])});
}

void DescribeConvolution(Context& call, const Images& images, const Window& window) {
  call.Describe({"x", "weight"}, {{"strides", window.strides},
                                  {"dilations", window.dilations},
                                  {"padding_before", window.before},
                                  {"padding_after", window.after},
                                  {"groups", call.integer("groups")},
                                  {"channels_last", images.channels_last}});
}

Outcome Convolve(Context& call) {
  const Tensor x = call.tensor("x");
  const Tensor weight = call.tensor("weight");
  ASSIGN_OR_RETURN(const Images images, ImagesOf(call, x));
  ASSIGN_OR_RETURN(const Window window, WindowOfWeight(call, images, weight));
  const int64_t groups = call.integer("groups");
  if (!call.Equal(images.channels, weight.shape[1] * groups) ||
      !call.Equal(weight.shape[0] / groups * groups, weight.shape[0])) {
    return WouldRaise("the channels do not match the weight");
  }
  ASSIGN_OR_RETURN(const Shape sides, Positions(call, images, window, false));
  DescribeConvolution(call, images, window);
  return call.New(x.dtype, images.With(weight.shape[0], sides));
}

Outcome ConvolveTransposed(Context& call) {
  const Tensor x = call.tensor("x");
  const Tensor weight = call.tensor("weight");
  ASSIGN_OR_RETURN(const Images images, ImagesOf(call, x));
  ASSIGN_OR_RETURN(const Window window, WindowOfWeight(call, images, weight));
  const int64_t groups = call.integer("groups");
  if (!call.Equal(images.channels, weight.shape[0]) ||
      !call.Equal(images.channels / groups * groups, images.channels)) {
    return WouldRaise("the channels do not match the weight");
  }
  const Shape wanted = call.sizes("output_size");
  const Ints extra = call.integers("output_padding");
  if ((!wanted.empty() && wanted.size() != 2) || (!extra.empty() && extra.size() != 2)) {
    return WouldRaise("an image has two sides");
  }
  Shape sides;
  for (int side = 0; side < 2; ++side) {
    const int64_t stride = window.strides[side];
    const Size least =
        (images.sides[side] - 1) * stride - window.Padding(side) + window.Extent(side);
    const Size size = !wanted.empty() ? wanted[side] : least + (extra.empty() ? 0 : extra[side]);
    if (call.Less(size, least) || !call.Less(size, least + stride) || !call.Less(0, least)) {
      return NotSupported("such an output size");
    }
    sides.push_back(size);
  }
  DescribeConvolution(call, images, window);
  return call.New(x.dtype, images.With(weight.shape[1] * groups, sides));
}

Outcome Pool(Context& call) {
  const Tensor x = call.tensor("x");
  ASSIGN_OR_RETURN(const Images images, ImagesOf(call, x));
  const Shape kernel = call.sizes("kernel");
  const std::string type(call.has("type") ? call.text("type") : "max");
  if ((type != "max" && type != "avg") || call.flag("global") || kernel.size() != 2 ||
      !AreAtLeast(call, kernel, 1)) {
    return NotSupported("such a pool");
  }
  // A window that grows with the image is one way to spell a pool over all of it.
  const Ints paddings = call.integers("paddings");
  const bool covers_all = !AreConstants(kernel) && kernel == images.sides &&
                          std::ranges::count(paddings, 0) == std::ssize(paddings) &&
                          call.text("algorithm") != "SAME";
  if (call.flag("adaptive") || covers_all) {
    call.Describe({"x"}, {{"channels_last", images.channels_last}});
    call.op().form.name = "adaptive_" + type + "_pool2d";
    return call.New(x.dtype,
                    images.With(images.channels, call.flag("adaptive") ? kernel : Shape{1, 1}));
  }
  ASSIGN_OR_RETURN(const Window window,
                   WindowOf(call, images, {call.Fix(kernel[0]), call.Fix(kernel[1])}));
  ASSIGN_OR_RETURN(const Shape whole, Positions(call, images, window, false));
  ASSIGN_OR_RETURN(const Shape sides, Positions(call, images, window, call.flag("ceil_mode")));
  for (int side = 0; side < 2; ++side) {
    const Size last_start = (sides[side] - 1) * window.strides[side] - window.before[side];
    if (!call.Less(last_start, images.sides[side]) || window.before[side] >= window.kernel[side]) {
      return NotSupported("a window that holds only padding");
    }
  }
  call.Describe({"x"}, {{"kernel", window.kernel},
                        {"strides", window.strides},
                        {"padding_before", window.before},
                        {"padding_after", window.after},
                        {"ceil_mode", sides != whole},
                        {"exclusive", call.flag("exclusive")},
                        {"channels_last", images.channels_last}});
  call.op().form.name = type + "_pool2d";
  return call.New(x.dtype, images.With(images.channels, sides));
}

// Also returns where each maximum lies in its image.
Outcome PoolWithIndex(Context& call) {
  ASSIGN_OR_RETURN(Argument maxima, Pool(call));
  if (!call.flag("adaptive")) call.op().form = {};
  const Shape shape = call.op().results[0].meta.shape;
  return Argument::Tuple({std::move(maxima), call.New(DType::kInt32, shape)});
}

}  // namespace

std::vector<Rule> ConvolutionRules() {
  constexpr std::string_view kTransposed =
      "Tensor x, Tensor weight, ints strides, ints paddings, ints output_padding, "
      "sizes output_size, str algorithm, int groups, ints dilations, str format";
  return {
      {"conv2d",
       "Tensor x, Tensor weight, ints strides, ints paddings, str algorithm, ints dilations, "
       "int groups, str format",
       Convolve, kFloats},
      {"depthwise_conv2d",
       "Tensor x, Tensor weight, ints strides, ints paddings, str algorithm, int groups, "
       "ints dilations, str format",
       Convolve, kFloats, 0, "conv2d"},
      {"conv2d_transpose", kTransposed, ConvolveTransposed, kFloats},
      {"depthwise_conv2d_transpose", kTransposed, ConvolveTransposed, kFloats, 0,
       "conv2d_transpose"},
      {"pool2d",
       "Tensor x, sizes kernel, ints strides, ints paddings, bool ceil_mode, bool exclusive, "
       "str format, str type, bool global, bool adaptive, str algorithm",
       Pool, kFloats},
      {"max_pool2d_with_index",
       "Tensor x, sizes kernel, ints strides, ints paddings, bool global, bool adaptive, bool "
       "ceil_mode",
       PoolWithIndex, kFloats},
  };
}

}  // namespace sotd::sir
