// Matrix products, convolutions and pooling.

#include <algorithm>
#include <string>

#include "absl/strings/str_split.h"
#include "translator/compiler/lowering/site.h"

namespace sotd::compiler {
namespace {

const Dims& ChannelsLastOrder() {
  static const Dims* const kOrder = new Dims{0, 2, 3, 1};
  return *kOrder;
}

// As rows, one for each index of the leading axes.
Term AsMatrix(Term x) {
  return Reshape(x, {CountOf(x.shape()) / x.shape().back(), x.shape().back()});
}

// Both have two axes or more, and their batch axes broadcast.
Term BatchedProduct(Term left, Term right) {
  if (right.rank() == 2) return MatMul(AsMatrix(left), right);
  const Shape batch = BroadcastShapes({left.shape().begin(), left.shape().end() - 2},
                                      {right.shape().begin(), right.shape().end() - 2});
  const auto stretched = [&](Term x) {
    Shape shape = batch;
    shape.insert(shape.end(), x.shape().end() - 2, x.shape().end());
    return Broadcast(x, shape);
  };
  return MatMul(stretched(left), stretched(right));
}

Results MatMulOp(Site& site) {
  Term left = site[0];
  Term right = site[1];
  if (left.rank() == 1) {
    left = AsMatrix(left);
  } else if (site.Flag("transpose_x")) {
    left = SwapLastAxes(left);
  }
  if (right.rank() == 1 || site.Flag("transpose_y")) {
    right = SwapLastAxes(right.rank() == 1 ? AsMatrix(right) : right);
  }
  return {Reshape(BatchedProduct(left, right), site.ResultShape())};
}

Results Linear(Site& site) {
  if (site[1].rank() != 2) return {};
  const Term y = Reshape(BatchedProduct(site[0], site[1]), site.ResultShape());
  return {site.operands.size() > 2 && site.operands[2] ? y + site[2] : y};
}

Results AddProduct(Site& site) {
  if (site.Real("beta") == 0) return {};  // BLAS then ignores even NaN.
  const Term product = Reshape(BatchedProduct(site[1], site[2]), site.ResultShape());
  return {product * site.Real("alpha") + site[0] * site.Real("beta")};
}

// A term with a letter for each axis.
struct Lettered {
  Term term;
  std::string letters;

  bool Has(char letter) const { return letters.find(letter) != std::string::npos; }

  // With the axes in this order, and summed over the others.
  Term Arranged(const std::string& wanted) const {
    Dims order;
    for (const char letter : wanted) order.push_back(static_cast<int64_t>(letters.find(letter)));
    const Shape shape = Permuted(term.shape(), order);
    Dims summed = AxesBetween(0, term.rank());
    std::erase_if(summed, [&](int64_t axis) { return Contains(order, axis); });
    order.insert(order.end(), summed.begin(), summed.end());
    return Reshape(Transpose(Sum(term, summed), order), shape);
  }
};

Results Einsum(Site& site) {
  const std::vector<std::string> sides = absl::StrSplit(site.Name("equation"), "->");
  const std::vector<std::string> words = absl::StrSplit(sides[0], ',');
  const Lettered a = {site[0], words[0]};
  if (words.size() == 1) return {a.Arranged(sides[1])};
  const Lettered b = {site[1], words[1]};
  std::string batch, rows, columns, depth;
  for (const char letter : sides[1]) {
    (!b.Has(letter) ? rows : a.Has(letter) ? batch : columns) += letter;
  }
  for (const char letter : a.letters) {
    if (b.Has(letter) && batch.find(letter) == std::string::npos) depth += letter;
  }
  const Term left = a.Arranged(batch + rows + depth);
  const Term right = b.Arranged(batch + depth + columns);
  const auto part = [](Term x, size_t first, size_t count) {
    const auto begin = x.shape().begin() + static_cast<ptrdiff_t>(first);
    return Shape(begin, begin + static_cast<ptrdiff_t>(count));
  };
  const Shape inner = part(right, batch.size(), depth.size());
  if (inner != part(left, batch.size() + rows.size(), depth.size())) return {};
  const auto as_matrices = [&](Term x, const Size& height, const Size& width) {
    Shape shape = part(x, 0, batch.size());
    shape.insert(shape.end(), {height, width});
    return Reshape(x, shape);
  };
  const Lettered result = {site.builder.Constant(0, site.ResultShape()), sides[1]};
  const Term unordered = result.Arranged(batch + rows + columns);
  const Term product = BatchedProduct(
      as_matrices(left, CountOf(part(left, batch.size(), rows.size())), CountOf(inner)),
      as_matrices(right, CountOf(inner),
                  CountOf(part(right, batch.size() + depth.size(), columns.size()))));
  return {Lettered{Reshape(product, unordered.shape()), batch + rows + columns}.Arranged(sides[1])};
}

// Takes an NCHW image and the NCHW shape of the result.
using ImageLowering = std::optional<Term> (*)(const Site& site, Term image, const Shape& shape);

template <ImageLowering kLowering>
Results InEitherFormat(Site& site) {
  const Dims order = site.Flag("channels_last") ? ChannelsLastOrder() : AxesBetween(0, 4);
  const std::optional<Term> y = kLowering(site, Transpose(site[0], Inverse(order)),
                                          Permuted(site.ResultShape(), Inverse(order)));
  return y ? Results{Transpose(*y, order)} : Results{};
}

// Nothing if a window could lie wholly in the padding, or the last one of a convolution
// reaches past it.
std::optional<Window> WindowOf(const Site& site, const Shape& image, const Shape& shape,
                               Window window) {
  window.strides = site.Ints("strides");
  window.padding_before = site.Ints("padding_before");
  window.padding_after = site.Ints("padding_after");
  if (window.size.empty()) return std::nullopt;
  for (size_t i = 0; i < 2; ++i) {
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
  const Shape size = Permuted(site[1].shape(), {2, 3});
  return {.size = sir::AreConstants(size) ? sir::Hints(size) : Dims{},
          .dilations = site.Ints("dilations"),
          .groups = site.Int("groups")};
}

std::optional<Term> Convolution(const Site& site, Term image, const Shape& shape) {
  const std::optional<Window> window = WindowOf(site, image.shape(), shape, FilterWindow(site));
  if (!window) return std::nullopt;
  return Windowed(Primitive::kConvolution, {image, site[1]}, *window, shape);
}

std::optional<Term> TransposedConvolution(const Site& site, Term image, const Shape& shape) {
  const std::optional<Window> window = WindowOf(site, shape, image.shape(), FilterWindow(site));
  if (!window) return std::nullopt;
  return Windowed(Primitive::kConvolutionImageGradient, {image, site[1]}, *window, shape);
}

std::optional<Window> PoolWindow(const Site& site, Term image, const Shape& shape) {
  return WindowOf(site, image.shape(), shape, {.size = site.Ints("kernel"), .dilations = {1, 1}});
}

std::optional<Term> MaxPool(const Site& site, Term image, const Shape& shape) {
  const std::optional<Window> window = PoolWindow(site, image, shape);
  if (!window) return std::nullopt;
  return Windowed(Primitive::kMaxPool, {image}, *window, shape);
}

std::optional<Term> AveragePool(const Site& site, Term image, const Shape& shape) {
  const std::optional<Window> window = PoolWindow(site, image, shape);
  if (!window) return std::nullopt;
  const Term sums = Windowed(Primitive::kSumPool, {image}, *window, shape);
  const bool is_padded =
      window->padding_before != Dims{0, 0} || window->padding_after != Dims{0, 0};
  const bool counts_padding = is_padded && !site.Flag("exclusive");
  // Paddle then counts the padding before the image on both sides, and nothing beyond that.
  if (counts_padding &&
      (window->padding_before != window->padding_after || site.Flag("ceil_mode"))) {
    return std::nullopt;
  }
  if (counts_padding || (!is_padded && !site.Flag("ceil_mode"))) {
    return sums / static_cast<double>(window->size[0] * window->size[1]);
  }
  const Term ones = site.builder.Constant(1, Collapsed(image.shape(), {0, 1}));
  return sums / Windowed(Primitive::kSumPool, {ones}, *window, Collapsed(shape, {0, 1}));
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
  if (shape[2] == 1 && shape[3] == 1) return Mean(image, {2, 3});
  const Shape ratio = {image.shape()[2] / shape[2], image.shape()[3] / shape[3]};
  if (!sir::AreConstants(ratio) || !Divides(shape[2], image.shape()[2]) ||
      !Divides(shape[3], image.shape()[3])) {
    // Each stretch looks at the whole axis.
    constexpr int64_t kMostStretches = 8;
    if (std::max(Typical(shape[2]), Typical(shape[3])) > kMostStretches) return std::nullopt;
    return MeansOfStretches(MeansOfStretches(image, 2, shape[2]), 3, shape[3]);
  }
  const Dims size = sir::Hints(ratio);
  const Window window = {size, size, {1, 1}, {0, 0}, {0, 0}};
  return Windowed(Primitive::kSumPool, {image}, window, shape) /
         static_cast<double>(size[0] * size[1]);
}

}  // namespace

Lowerings LayerLowerings() {
  return {
      {"matmul", MatMulOp},
      {"linear", Linear},
      {"addmm", AddProduct},
      {"einsum", Einsum},
      {"conv2d", InEitherFormat<Convolution>},
      {"conv2d_transpose", InEitherFormat<TransposedConvolution>},
      {"max_pool2d", InEitherFormat<MaxPool>},
      {"avg_pool2d", InEitherFormat<AveragePool>},
      {"adaptive_avg_pool2d", InEitherFormat<AdaptiveAveragePool>},
  };
}

}  // namespace sotd::compiler
