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

std::optional<Term> ConvolutionAsProduct(const Node& node, Term a, Term b) {
  const Window& window = node.as<Window>();
  if (window.groups != 1 || window.size != Dims{1, 1} || window.strides != Dims{1, 1}) {
    return std::nullopt;
  }
  if (node.primitive == Primitive::kConvolution) {
    return ImageOf(Product(PixelRows(a), SwapLastAxes(FilterRows(b))), node.shape);
  }
  if (node.primitive == Primitive::kConvolutionImageGradient) {
    return ImageOf(Product(PixelRows(a), FilterRows(b)), node.shape);
  }
  if (node.primitive == Primitive::kConvolutionWeightGradient) {
    return Reshape(Product(SwapLastAxes(PixelRows(b)), PixelRows(a)), node.shape);
  }
  return std::nullopt;
}

std::optional<Term> Rewrite(Builder& builder, const Node& node) {
  if (node.primitive != Primitive::kMatMul && !IsConvolution(node.primitive)) {
    return AsSparseProduct(builder, node);
  }
  const Term a = {&builder, node.operands[0]};
  const Term b = {&builder, node.operands[1]};
  if (node.primitive == Primitive::kMatMul) return Product(a, b);
  return ConvolutionAsProduct(node, a, b);
}

}  // namespace

Graph RewriteProducts(const Graph& graph) { return Simplified(graph, Rewrite); }

bool GoesToOneDnn(const Graph& graph, const Node& product, const Target& target) {
  const Shape& right = graph[product.operands[1]].shape;
  const size_t last = right.size() - 1;
  const Size bytes = BytesOf({right[last - 1], right[last]}, product.dtype);
  return target.has_fast_products && Typical(bytes) >= kLargeOperandBytes &&
         std::min(Typical(right[last]), Typical(right[last - 1])) > kLongDot &&
         Typical(product.shape[last - 1]) > kManyRows;
}

}  // namespace sotd::compiler
