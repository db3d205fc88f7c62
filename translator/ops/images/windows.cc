#include "translator/ops/images/windows.h"

#include <algorithm>
#include <string>
#include <utility>

namespace sotd::ops {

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
  for (const Size& size : kernel) window.size.push_back(call.Fix(size));
  const auto is_positive = [&](const Ints& each) {
    return each.size() == count && std::ranges::min(each) > 0;
  };
  const Ints given = call.integers("paddings");
  const bool has_both_ends = given.size() == 2 * count;
  if (!is_positive(window.size) || !is_positive(window.strides) || !is_positive(window.dilations) ||
      (given.size() != count && !has_both_ends) || std::ranges::min(given) < 0) {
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
      const int64_t total = std::max<int64_t>(window.size[side] - last_window, 0);
      before = total / 2;
      after = total - before;
      window.dilations[side] = 1;
    } else if (algorithm != "VALID") {
      return NotSupported("this padding algorithm");
    }
    window.padding_before.push_back(before);
    window.padding_after.push_back(after);
  }
  return window;
}

absl::StatusOr<Shape> WindowCounts(Context& call, const Images& images, const Window& window,
                                   bool round_up) {
  Shape counts;
  for (size_t side = 0; side < images.sides.size(); ++side) {
    const Size slack = images.sides[side] + TotalPadding(window, side) - Extent(window, side);
    if (call.Less(slack, 0)) return NotSupported("a window that is larger than the image");
    const int64_t stride = window.strides[side];
    counts.push_back((slack + (round_up ? stride - 1 : 0)) / stride + 1);
  }
  return counts;
}

absl::Status CheckWindow(Builder& builder, const Window& window, const Shape& image,
                         const Shape& shape, bool rounds_up) {
  for (size_t i = 0; i < window.size.size(); ++i) {
    const int64_t span = (window.size[i] - 1) * window.dilations[i] + 1;
    const auto [least, most] = std::minmax(window.padding_before[i], window.padding_after[i]);
    const Size padded = image[2 + i] + least + most;
    if (most >= span) return Refuse("a window could lie wholly in the padding");
    if (rounds_up) continue;
    if (!builder.RequireAtLeast(padded, span) ||
        !builder.RequireEqual((padded - span) / window.strides[i] + 1, shape[2 + i])) {
      return Refuse("its last window reaches past the padding");
    }
  }
  return absl::OkStatus();
}

Taps AdaptiveWindows(Builder& builder, const Size& size, const Size& count) {
  const Size longest = Divides(count, size) ? size / count : size / count + 2;
  const Shape shape = {longest, count};
  const Term window = Positions(builder, shape, 1);
  const Term start = FloorDivide(window * builder.Integer(size), builder.Integer(count));
  const Term end = -FloorDivide(-(window + 1.0) * builder.Integer(size), builder.Integer(count));
  const Term place = start + Positions(builder, shape, 0);
  return {IfLess(place, end, place, end - 1.0), IfLess(place, end, 1.0, 0.0), end - start};
}

Term WithManyChannels(Term image) {
  constexpr int64_t kFewChannels = 4;
  Shape shape = image.shape();
  if (!shape[1].is_constant() || shape[1].hint() > kFewChannels) return image;
  shape[1] = std::exchange(shape[0], 1) * shape[1];
  return Reshape(image, shape);
}

Lowered WithChannelsFirst(const Site& site, bool channels_last, ImageLowering lowering) {
  Dims order = AxesBetween(0, site[0].rank());
  if (channels_last) std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  const Shape shape = Permuted(site.ResultShape(), Inverse(order));
  ASSIGN_OR_RETURN(const Term y, lowering(Transpose(site[0], Inverse(order)), shape));
  return Transpose(y, order);
}

}  // namespace sotd::ops
