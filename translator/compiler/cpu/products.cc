#include "translator/compiler/cpu/products.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "translator/compiler/cpu/copied_operands.h"
#include "translator/compiler/cpu/layout.h"
#include "translator/compiler/cpu/sparse_products.h"
#include "translator/compiler/cpu/tuning.h"
#include "translator/compiler/cpu/windows.h"
#include "translator/compiler/ir/terms.h"

namespace sotd::compiler {
namespace {

Term WithAxisAt(Term x, int64_t axis) {
  Shape shape = x.shape();
  shape.insert(shape.begin() + axis, 1);
  return Reshape(x, shape);
}

bool IsTransposed(Term x) {
  return x.Is(Primitive::kTranspose) &&
         x.node().as<Permutation>().axes[x.rank() - 2] == x.rank() - 1;
}

std::optional<Term> ProductAsLoop(Term left, Term right, const Shape& shape) {
  const int64_t last = left.rank() - 1;
  if (left.shape()[last] == 1) return left * right;
  const Size& rows = shape[last - 1];
  const Size& depth = left.shape()[last];
  // A loop reads one stream, and dot products read several. That pays beyond the cache.
  const bool is_cached = Typical(BytesOf({depth, shape[last]}, left.dtype())) < kLargeValueBytes;
  const bool suits_loop =
      Typical(depth) < kLongDot ? rows == 1 || rows == kFewShortDotRows : rows == 1 && is_cached;
  const Size work = rows * depth * shape[last];
  const bool is_tiny = last > 1 && work.is_constant() && work.hint() <= kTinyProduct;
  if (shape[last] != 1 && !is_tiny && !(IsTransposed(right) && suits_loop)) return std::nullopt;
  const Term terms = WithAxisAt(left, last) * WithAxisAt(SwapLastAxes(right), last - 1);
  return Reshape(Sum(terms, {last + 1}), shape);
}

Term Product(Term left, Term right) {
  Shape shape = left.shape();
  shape.back() = right.shape().back();
  const std::optional<Term> loop = ProductAsLoop(left, right, shape);
  return loop ? *loop : MatMul(left, right);
}

// The parts give columns of the result, or terms of it.
Term ProductWithParts(Term left, Term right) {
  const int64_t last = left.rank() - 1;
  const std::optional<Joined> parts = AsJoined(right);
  if (!parts || parts->axis < last - 1) return Product(left, right);
  const auto& [first, second, axis] = *parts;
  if (axis == last) return Concat({Product(left, first), Product(left, second)}, last);
  const Size& depth = first.shape()[axis];
  return Product(Slice(left, last, 0, depth), first) +
         Product(Slice(left, last, depth, second.shape()[axis]), second);
}

// The repeats of the right operand get an axis of their own, along which its stride is zero.
Term ProductOfFewRows(Term left, Term right) {
  for (int64_t axis = 0; axis < left.rank() - 2; ++axis) {
    const std::optional<Term> distinct = WithoutRepeats(right, axis);
    if (!distinct) continue;
    const Size times = right.shape()[axis] / distinct->shape()[axis];
    const auto grouped = [&](Shape shape) {
      shape[axis] = distinct->shape()[axis];
      shape.insert(shape.begin() + axis + 1, times);
      return shape;
    };
    const auto repeated = [&](Term x) {
      return Broadcast(WithAxisAt(x, axis + 1), grouped(x.shape()));
    };
    const Term product =
        ProductWithParts(Reshape(left, grouped(left.shape())),
                         IsTransposed(right) ? SwapLastAxes(repeated(SwapLastAxes(*distinct)))
                                             : repeated(*distinct));
    Shape shape = left.shape();
    shape.back() = right.shape().back();
    return Reshape(product, shape);
  }
  return ProductWithParts(left, right);
}

// An image as a row of channels for each pixel, and back.
Term PixelRows(Term image) {
  const Size& channels = image.shape()[1];
  return Reshape(ChannelsLast(image), {CountOf(image.shape()) / channels, channels});
}

Term ImageOf(Term rows, const Shape& shape) {
  return ChannelsFirst(Reshape(rows, Permuted(shape, OrderOfImages())));
}

Term FilterRows(Term weights) {
  return Reshape(weights, {weights.shape()[0], CountOf(weights.shape()) / weights.shape()[0]});
}

Term ChannelsLastRows(Term x) { return FilterRows(ChannelsLast(x)); }

// Either each pixel is a window, or each image is. The rows of the product are then the windows.
std::optional<Term> ConvolutionAsProduct(const ConvolutionCall& call) {
  const auto& [primitive, a, b, window, shape, target] = call;
  const Shape& image = primitive == Primitive::kConvolutionImageGradient ? shape : a.shape();
  const bool is_point = window.size == Dims{1, 1} && window.strides == Dims{1, 1};
  const bool is_whole = image[2] == window.size[0] && image[3] == window.size[1] &&
                        window.dilations == Dims{1, 1} && window.padding_before == Dims{0, 0} &&
                        window.padding_after == Dims{0, 0};
  if (window.groups != 1 || (!is_point && !is_whole)) return std::nullopt;
  const auto windows = [&](Term x) { return is_point ? PixelRows(x) : ChannelsLastRows(x); };
  const auto filters = [&](Term x) { return is_point ? FilterRows(x) : ChannelsLastRows(x); };
  if (primitive == Primitive::kConvolution) {
    return ImageOf(Product(windows(a), SwapLastAxes(filters(b))), shape);
  }
  if (primitive == Primitive::kConvolutionImageGradient) {
    return ImageOf(Product(PixelRows(a), filters(b)), shape);
  }
  const Term rows = Product(SwapLastAxes(PixelRows(b)), windows(a));
  return is_point ? Reshape(rows, shape) : ImageOf(rows, shape);
}

Term Convolved(const ConvolutionCall& call) {
  if (const std::optional<Term> product = ConvolutionAsProduct(call)) return *product;
  if (const std::optional<Term> other = AsFasterConvolution(call, Convolved)) return *other;
  return Windowed(call.primitive, {call.first, call.second}, call.window, call.shape);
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
        if (node.primitive != Primitive::kMatMul)
          return Convolved({node.primitive, a, b, node.as<Window>(), node.shape, &target});
        // Rounded ahead of time, the weights are half as much to read.
        const bool stays = target.rounds_products && node.shape.back() != 1 &&
                           dependences[graph[old].operands[1]] == Dependence::kOnFrozenInputs;
        if (stays) return MatMul(a, b);
        return Typical(a.shape().end()[-2]) <= kFewDotRows ? ProductOfFewRows(a, b) : Product(a, b);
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
