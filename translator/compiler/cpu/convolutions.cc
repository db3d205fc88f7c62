#include "translator/compiler/cpu/convolutions.h"

#include <algorithm>
#include <optional>

#include "translator/compiler/cpu/memory.h"
#include "translator/compiler/cpu/tuning.h"

namespace sotd::compiler {
namespace {

ByRole<Shape> ShapesByRole(const Graph& graph, const Node& node) {
  return AssignRoles(node.primitive, graph[node.operands[0]].shape, graph[node.operands[1]].shape,
                     node.shape);
}

// A method, for the calls of up to so many pixels that no earlier candidate takes.
struct Candidate {
  ConvolutionMethod method;
  std::optional<Size> most_pixels;
};

// The forward pass, or the image's gradient as a convolution with the weights turned round.
// Nothing if our routines do not take it.
std::optional<ConvolutionMethod> OwnMethod(const Graph& graph, const Node& node,
                                           const Target& target) {
  const auto& window = node.as<Window>();
  const bool is_turned = node.primitive == Primitive::kConvolutionImageGradient;
  const int64_t channels = Typical(graph[node.operands[0]].shape[1]);
  const int64_t run = std::clamp<int64_t>(channels, 2, kFewestChannelsOfBlock);
  if (window.groups != 1 || run * window.size[0] * window.size[1] > kDeepestBlock ||
      (is_turned && window.strides != Dims{1, 1}) || target.has_matrix_unit) {
    return std::nullopt;
  }
  const auto [image, weights, result] = ShapesByRole(graph, node);
  const Shape& covered = is_turned ? image : result;
  if (SuitsWinograd(window, weights, covered, PatchesOf(covered), target))
    return ConvolutionMethod::kWinograd;
  if (node.primitive == Primitive::kConvolutionWeightGradient) return std::nullopt;
  return ConvolutionMethod::kImplicit;
}

// All that decides on a method is here. The last candidate has no bound.
std::vector<Candidate> RankMethods(const Graph& graph, const Node& node, const Target& target) {
  using enum ConvolutionMethod;
  if (IsDepthwise(graph, node)) return {{kDepthwise}};
  const auto& window = node.as<Window>();
  if (window.groups != 1) return {{kDirect}};

  const UnfoldedSizes sizes = UnfoldedSizesOf(graph, node);
  const std::optional<ConvolutionMethod> own = OwnMethod(graph, node, target);
  const int64_t channels = Typical(ShapesByRole(graph, node).image[1]);
  const bool is_strided = window.strides != Dims{1, 1};
  if (node.primitive == Primitive::kConvolutionImageGradient &&
      channels <= (is_strided ? kFewStridedChannels : kFewFoldedChannels)) {
    const Size most_bytes =
        channels <= kFewFoldedChannels ? kMostUnfoldedBytes : kMostCachedWindowBytes;
    return {{window.dilations[1] == 1 ? kUnfoldedByTaps : kUnfoldedByRows,
             most_bytes / BytesOf({sizes.depth}, node.dtype)},
            {kDirect}};
  }
  const ConvolutionMethod of_few =
      node.primitive == Primitive::kConvolution ? kUnfoldedByColumns : kUnfoldedByRows;
  if (own) {
    // Packing small weights costs less than a call of oneDNN.
    const bool is_small =
        Typical(BytesOf({sizes.depth, sizes.filters}, node.dtype)) <= kBestTileBytes;
    if (graph.PackingOf(node.operands[1]) != Packing::kNone || is_small) return {{*own}};
    return {{of_few, kFewPixels}, {*own}};
  }
  return {{kUnfoldedByRows,
           sizes.filters * (window.size == Dims{1, 1} ? kPixelsPerPointFilter : kPixelsPerFilter)},
          {kDirect}};
}

// Those of the ranking that some call can take.
std::vector<Candidate> ReachableMethods(const Graph& graph, const Node& node,
                                        const Target& target) {
  const Shape result = ShapesByRole(graph, node).result;
  const Shape sides = {result[0], result[2], result[3]};
  int64_t fewest_pixels = 1;  // No tensor of a region is empty.
  for (const Size& side : sides) fewest_pixels *= side.is_constant() ? side.hint() : 1;

  std::vector<Candidate> reachable;
  for (const auto& [method, most_pixels] : RankMethods(graph, node, target)) {
    const bool is_fixed = most_pixels && most_pixels->is_constant();
    if (is_fixed && most_pixels->hint() < fewest_pixels) continue;
    if (is_fixed && sir::AreConstants(sides)) {
      reachable.push_back({method});
      break;
    }
    reachable.push_back({method, most_pixels});
  }
  return reachable;
}

bool Unfolds(ConvolutionMethod method) {
  return !IsOneKernel(method) && method != ConvolutionMethod::kDirect;
}

}  // namespace

ByRole<NodeId> ArraysByRole(const Graph& graph, NodeId convolution) {
  const Node& node = graph[convolution];
  return AssignRoles(node.primitive, node.operands[0], node.operands[1], convolution);
}

Window TurnedRound(Window window) {
  for (size_t side = 0; side < 2; ++side) {
    const int64_t reach = (window.size[side] - 1) * window.dilations[side];
    window.padding_before[side] = reach - window.padding_before[side];
    window.padding_after[side] = reach - window.padding_after[side];
  }
  return window;
}

UnfoldedSizes UnfoldedSizesOf(const Graph& graph, const Node& convolution) {
  const auto [image, weights, result] = ShapesByRole(graph, convolution);
  return {.pixels = result[0] * result[2] * result[3],
          .depth = weights[1] * weights[2] * weights[3],
          .filters = weights[0]};
}

bool IsDepthwise(const Graph& graph, const Node& convolution) {
  const Shape weights = ShapesByRole(graph, convolution).weights;
  const auto& window = convolution.as<Window>();
  if (weights[0] != window.groups || weights[1] != 1) return false;
  // Of the passes with a wide or dilated window, oneDNN is slow only at the weight gradient.
  return convolution.primitive == Primitive::kConvolutionWeightGradient ||
         (window.dilations == Dims{1, 1} && window.size[1] <= kWidestDepthwise);
}

std::vector<ConvolutionMethod> PossibleMethods(const Graph& graph, const Node& convolution,
                                               const Target& target) {
  std::vector<ConvolutionMethod> methods;
  for (const Candidate& candidate : ReachableMethods(graph, convolution, target))
    methods.push_back(candidate.method);
  return methods;
}

Packing BestPackingOf(const Graph& graph, const Node& convolution, const Target& target) {
  const std::optional<ConvolutionMethod> own = OwnMethod(graph, convolution, target);
  if (!own || IsDepthwise(graph, convolution)) return Packing::kNone;
  const bool stores_transforms = own == ConvolutionMethod::kWinograd &&
                                 convolution.as<Window>().size == Dims{3, 3} &&
                                 Typical(PatchesOf(convolution.shape)) >= kPatchesWorthStoring;
  return stores_transforms ? Packing::kTransformed : Packing::kPanels;
}

bool SuitsWinograd(const Window& window, const Shape& weights, const Shape& images,
                   const Size& patches, const Target& target) {
  const bool has_three_taps = window.size == Dims{3, 3} && window.strides == Dims{1, 1};
  const bool has_two_taps = (window.size == Dims{2, 2} && window.strides == Dims{1, 1}) ||
                            (window.size == Dims{4, 4} && window.strides == Dims{2, 2});
  return (has_three_taps || (has_two_taps && Typical(patches) >= kPatchesForTwoTaps)) &&
         !target.rounds_products && window.dilations == Dims{1, 1} &&
         std::min(Typical(weights[0]), Typical(weights[1])) >= kWinogradChannels &&
         Typical(images[0] * images[2] * images[3]) >= (has_two_taps ? 12 : 8) * Typical(patches);
}

Size PatchesOf(const Shape& images) {
  return images[0] * ((images[2] + 3) / 4) * ((images[3] + 3) / 4);
}

std::vector<PredicatedMethod> MethodsOf(const Graph& graph, const Node& convolution,
                                        const Target& target, SizeExpressions& expressions) {
  const Size pixels = UnfoldedSizesOf(graph, convolution).pixels;
  std::vector<PredicatedMethod> methods;
  Number is_open = 1;  // Whether no earlier method takes the call.
  for (const auto& [method, most_pixels] : ReachableMethods(graph, convolution, target)) {
    if (!most_pixels) {
      methods.push_back({method, is_open});
      break;
    }
    const Number count = expressions.Of(pixels);
    const Number fits = expressions.IsAtMost(count, expressions.Of(*most_pixels));
    methods.push_back({method, expressions.Multiply(is_open, fits)});
    is_open = expressions.Multiply(is_open, expressions.IsAtMost(fits, 0));
  }
  return methods;
}

Number TransientBytesOf(const Graph& graph, const Node& convolution, const Target& target,
                        SizeExpressions& expressions) {
  const auto [pixels, depth, filters] = UnfoldedSizesOf(graph, convolution);
  Number total = 0;
  for (const auto [method, predicate] : MethodsOf(graph, convolution, target, expressions)) {
    if (!Unfolds(method)) continue;
    Size bytes = BufferBytes(pixels * depth, convolution.dtype);
    if (method == ConvolutionMethod::kUnfoldedByColumns) {
      bytes = bytes + BufferBytes(pixels * filters, convolution.dtype);
    } else if (method == ConvolutionMethod::kUnfoldedByTaps) {
      bytes = bytes + BufferBytes(filters * depth, convolution.dtype);
    }
    total = expressions.Add(total, expressions.Multiply(predicate, expressions.Of(bytes)));
  }
  return total;
}

}  // namespace sotd::compiler
