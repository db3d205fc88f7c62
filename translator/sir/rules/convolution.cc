// Ops that slide a window over images, which have two sides or three.

#include <algorithm>

#include "translator/sir/rules/shapes.h"

namespace sotd::sir {
namespace {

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

struct Window {
  Ints kernel, strides, dilations, before, after;

  Size Extent(size_t side) const { return Size(dilations[side]) * (kernel[side] - 1) + 1; }
  Size Padding(size_t side) const { return Size(before[side]) + after[side]; }
};

// `conv3d_transpose` names its data formats as if they had two sides.
absl::StatusOr<Images> ImagesOf(const Context& call, const Tensor& x, size_t side_count) {
  const std::string sides = side_count == 2 || call.has("output_padding") ? "HW" : "DHW";
  const Shape& shape = x.shape;
  if (shape.size() != side_count + 2) return WouldRaise("not a batch of images");
  if (!call.has("format") || call.text("format") == "NC" + sides) {
    return Images{shape[0], shape[1], {shape.begin() + 2, shape.end()}, false};
  }
  if (call.text("format") != "N" + sides + "C") return NotSupported("this data format");
  return Images{shape[0], shape.back(), {shape.begin() + 1, shape.end() - 1}, true};
}

absl::StatusOr<Window> WindowOf(Context& call, const Images& images, const Shape& kernel) {
  const size_t count = images.sides.size();
  Window window{.strides = call.integers("strides"),
                .dilations = call.has("dilations") ? call.integers("dilations") : Ints(count, 1)};
  for (const Size& size : kernel) window.kernel.push_back(call.Fix(size));
  const auto is_positive = [&](const Ints& each) {
    return each.size() == count && std::ranges::min(each) > 0;
  };
  const Ints given = call.integers("paddings");
  const bool has_both_ends = given.size() == 2 * count;
  if (!is_positive(window.kernel) || !is_positive(window.strides) ||
      !is_positive(window.dilations) || (given.size() != count && !has_both_ends) ||
      std::ranges::min(given) < 0) {
    return NotSupported("such a window");
  }
  const std::string_view algorithm = call.has("algorithm") ? call.text("algorithm") : "EXPLICIT";
  for (size_t side = 0; side < count; ++side) {
    int64_t before = 0;
    int64_t after = 0;
    if (algorithm == "EXPLICIT") {
      before = given[has_both_ends ? 2 * side : side];
      after = given[has_both_ends ? 2 * side + 1 : side];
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
  for (size_t side = 0; side < images.sides.size(); ++side) {
    const Size slack = images.sides[side] + window.Padding(side) - window.Extent(side);
    if (call.Less(slack, 0)) return NotSupported("a window that is larger than the image");
    const int64_t stride = window.strides[side];
    counts.push_back((slack + (round_up ? stride - 1 : 0)) / stride + 1);
  }
  return counts;
}

absl::StatusOr<Window> WindowOfWeight(Context& call, const Images& images, const Tensor& weight) {
  RETURN_IF_ERROR(SameDType(call, call.tensor("x"), weight));
  if (weight.rank() != call.tensor("x").rank() || call.integer("groups") < 1) {
    return WouldRaise("a malformed weight");
  }
  return WindowOf(call, images, {weight.shape.begin() + 2, weight.shape.end()});
}

void DescribeConvolution(Context& call, const Images& images, const Window& window) {
  call.Describe({"x", "weight"}, {{"strides", window.strides},
                                  {"dilations", window.dilations},
                                  {"padding_before", window.before},
                                  {"padding_after", window.after},
                                  {"groups", call.integer("groups")},
                                  {"channels_last", images.channels_last}});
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
  ASSIGN_OR_RETURN(const Shape sides, Positions(call, images, window, false));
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

template <size_t kSides>
Outcome Pool(Context& call) {
  const Tensor x = call.tensor("x");
  ASSIGN_OR_RETURN(const Images images, ImagesOf(call, x, kSides));
  const Shape kernel = call.sizes("kernel");
  const std::string type(call.has("type") ? call.text("type") : "max");
  if ((type != "max" && type != "avg") || call.flag("global") || kernel.size() != kSides ||
      !AreAtLeast(call, kernel, 1)) {
    return NotSupported("such a pool");
  }
  const std::string form = type + (kSides == 2 ? "_pool2d" : "_pool3d");
  // A window that grows with the image is one way to spell a pool over all of it.
  const Ints paddings = call.integers("paddings");
  const bool covers_all = !AreConstants(kernel) && kernel == images.sides &&
                          std::ranges::count(paddings, 0) == std::ssize(paddings) &&
                          call.text("algorithm") != "SAME";
  if (call.flag("adaptive") || covers_all) {
    call.Describe({"x"}, {{"channels_last", images.channels_last}});
    call.op().form.name = "adaptive_" + form;
    return call.New(
        x.dtype, images.With(images.channels, call.flag("adaptive") ? kernel : Shape(kSides, 1)));
  }
  ASSIGN_OR_RETURN(const Window window, WindowOf(call, images, kernel));
  ASSIGN_OR_RETURN(const Shape whole, Positions(call, images, window, false));
  ASSIGN_OR_RETURN(const Shape sides, Positions(call, images, window, call.flag("ceil_mode")));
  for (size_t side = 0; side < images.sides.size(); ++side) {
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
  call.op().form.name = form;
  return call.New(x.dtype, images.With(images.channels, sides));
}

// Also returns where each maximum lies in its image.
Outcome PoolWithIndex(Context& call) {
  ASSIGN_OR_RETURN(Argument maxima, Pool<2>(call));
  if (!call.flag("adaptive")) call.op().form = {};
  const Shape shape = call.op().results[0].meta.shape;
  return Argument::Tuple({std::move(maxima), call.New(DType::kInt32, shape)});
}

}  // namespace

std::vector<Rule> ConvolutionRules() {
  constexpr std::string_view kTransposed =
      "Tensor x, Tensor weight, ints strides, ints paddings, ints output_padding, "
      "sizes output_size, str algorithm, int groups, ints dilations, str format";
  constexpr std::string_view kGroupsFirst =
      "Tensor x, Tensor weight, ints strides, ints paddings, str algorithm, int groups, "
      "ints dilations, str format";
  constexpr std::string_view kPool =
      "Tensor x, sizes kernel, ints strides, ints paddings, bool ceil_mode, bool exclusive, "
      "str format, str type, bool global, bool adaptive, str algorithm";
  return {
      {"conv2d",
       "Tensor x, Tensor weight, ints strides, ints paddings, str algorithm, ints dilations, "
       "int groups, str format",
       Convolve<2>, kFloats},
      {"depthwise_conv2d", kGroupsFirst, Convolve<2>, kFloats, 0, "conv2d"},
      {"conv2d_transpose", kTransposed, ConvolveTransposed<2>, kFloats},
      {"depthwise_conv2d_transpose", kTransposed, ConvolveTransposed<2>, kFloats, 0,
       "conv2d_transpose"},
      {"conv3d", kGroupsFirst, Convolve<3>, kFloats},
      {"conv3d_transpose", kTransposed, ConvolveTransposed<3>, kFloats},
      {"pool2d", kPool, Pool<2>, kFloats},
      {"pool3d", kPool, Pool<3>, kFloats},
      {"max_pool2d_with_index",
       "Tensor x, sizes kernel, ints strides, ints paddings, bool global, bool adaptive, bool "
       "ceil_mode",
       PoolWithIndex, kFloats},
  };
}

}  // namespace sotd::sir
