#include "translator/compiler/cpu/products.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "translator/compiler/cpu/layout.h"
#include "translator/compiler/cpu/sparse_products.h"
#include "translator/compiler/cpu/tuning.h"
#include "translator/compiler/ir/terms.h"

namespace sotd::compiler {
namespace {

Term WithAxisAt(Term x, int64_t axis) {
  Shape shape = x.shape();
  shape.insert(shape.begin() + axis, 1);
  return Reshape(x, shape);
}

std::optional<Term> ProductAsLoop(Term left, Term right, const Shape& shape) {
  const int64_t last = left.rank() - 1;
  if (left.shape()[last] == 1) return left * right;
  const bool is_transposed =
      right.Is(Primitive::kTranspose) && right.node().as<Permutation>().axes[last - 1] == last;
  const Size& rows = shape[last - 1];
  const bool has_no_reuse =
      rows == 1 || (rows == kFewShortDotRows && Typical(left.shape()[last]) < kLongDot);
  if (shape[last] != 1 && !(is_transposed && has_no_reuse)) return std::nullopt;
  const Term terms = WithAxisAt(left, last) * WithAxisAt(SwapLastAxes(right), last - 1);
  return Reshape(Sum(terms, {last + 1}), shape);
}

Term Product(Term left, Term right) {
  Shape shape = left.shape();
  shape.back() = right.shape().back();
  const std::optional<Term> loop = ProductAsLoop(left, right, shape);
  return loop ? *loop : MatMul(left, right);
}

// An image as a row of channels for each pixel, and back.
Term PixelRows(Term image) {
  const Size& channels = image.shape()[1];
  return Reshape(Transpose(image, OrderOfImages()), {CountOf(image.shape()) / channels, channels});
}

Term ImageOf(Term rows, const Shape& shape) {
  return Transpose(Reshape(rows, Permuted(shape, OrderOfImages())), Inverse(OrderOfImages()));
}

Term FilterRows(Term weights) {
  return Reshape(weights, {weights.shape()[0], CountOf(weights.shape()) / weights.shape()[0]});
}

Term ChannelsLastRows(Term x) { return FilterRows(Transpose(x, OrderOfImages())); }

// Either each pixel is a window, or each image is. The rows of the product are then the windows.
std::optional<Term> ConvolutionAsProduct(const Node& node, Term a, Term b) {
  const Window& window = node.as<Window>();
  const Shape& image =
      node.primitive == Primitive::kConvolutionImageGradient ? node.shape : a.shape();
  const bool is_point = window.size == Dims{1, 1} && window.strides == Dims{1, 1};
  const bool is_whole = image[2] == window.size[0] && image[3] == window.size[1] &&
                        window.dilations == Dims{1, 1} && window.padding_before == Dims{0, 0} &&
                        window.padding_after == Dims{0, 0};
  if (window.groups != 1 || (!is_point && !is_whole)) return std::nullopt;
  const auto windows = [&](Term x) { return is_point ? PixelRows(x) : ChannelsLastRows(x); };
  const auto filters = [&](Term x) { return is_point ? FilterRows(x) : ChannelsLastRows(x); };
  if (node.primitive == Primitive::kConvolution) {
    return ImageOf(Product(windows(a), SwapLastAxes(filters(b))), node.shape);
  }
  if (node.primitive == Primitive::kConvolutionImageGradient) {
    return ImageOf(Product(PixelRows(a), filters(b)), node.shape);
  }
  const Term rows = Product(SwapLastAxes(PixelRows(b)), windows(a));
  return is_point ? Reshape(rows, node.shape) : ImageOf(rows, node.shape);
}

}  // namespace

Graph RewriteProducts(const Graph& graph, const FrozenInputs& frozen, const Target& target) {
  const std::vector<Dependence> dependences = DependencesOf(graph, frozen);
  return Simplified(
      graph, [&](Builder& builder, const Node& node, NodeId old) -> std::optional<Term> {
        if (node.primitive != Primitive::kMatMul && !IsConvolution(node.primitive))
          return AsSparseProduct(builder, node);
        const Term a = {&builder, node.operands[0]};
        const Term b = {&builder, node.operands[1]};
        if (node.primitive != Primitive::kMatMul) return ConvolutionAsProduct(node, a, b);
        // Rounded ahead of time, the weights are half as much to read.
        const bool stays = target.rounds_products && node.shape.back() != 1 &&
                           dependences[graph[old].operands[1]] == Dependence::kOnFrozenInputs;
        return stays ? MatMul(a, b) : Product(a, b);
      });
}

bool RoundsOperands(DType dtype, const Size& rows, Packing weights, const Target& target) {
  return target.rounds_products && dtype == DType::kFloat32 &&
         (weights != Packing::kNone || Typical(rows) > kFewDotRows);
}

bool GoesToOneDnn(const Graph& graph, const Node& product, const Target& target) {
  const Shape& right = graph[product.operands[1]].shape;
  const size_t last = right.size() - 1;
  const int64_t rows = Typical(product.shape[last - 1]);
  const int64_t side = std::min(Typical(right[last]), Typical(right[last - 1]));
  if (product.dtype != DType::kFloat32 || graph.PackingOf(product.operands[1]) != Packing::kNone)
    return false;
  if (target.rounds_products)
    return target.has_matrix_unit && rows >= kMatrixUnitRows && side >= 2 * kMatrixUnitRows;
  const Size bytes = BytesOf({right[last - 1], right[last]}, product.dtype);
  return target.has_fast_products && Typical(bytes) >= kLargeOperandBytes && side > kLongDot &&
         rows > kManyRows;
}

}  // namespace sotd::compiler
