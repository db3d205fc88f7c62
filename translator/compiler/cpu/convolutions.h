#pragma once

// Chooses how each convolution is computed. Layout, memory planning and emission all ask here.
//
// Most are a product of the image's windows and the filters, which packs a block of the filters at
// a time. Where the filters are far larger than the windows, it is cheaper to *unfold* the image
// (im2col): to copy all windows into a matrix, and multiply that by the weights where they lie. If
// the number of pixels is symbolic, the plan holds each method that can win, under a predicate:
//
//   256 filters of 3 x 3 over n images of 4 x 4    are unfolded by columns up to n = 2,
//                                                  and by Winograd's method from there

#include <cstdint>
#include <vector>

#include "translator/compiler/ir/graph.h"
#include "translator/compiler/ir/size_expressions.h"
#include "translator/compiler/target.h"

namespace sotd::compiler {

// Something of each array of a convolution, by the array's role in the forward pass. A gradient
// reads `result`, and writes one of the others.
template <typename Item>
struct ByRole {
  Item image;
  Item weights;
  Item result;
};

template <typename Item>
ByRole<Item> AssignRoles(Primitive primitive, const Item& first, const Item& second,
                         const Item& own) {
  if (primitive == Primitive::kConvolutionImageGradient) return {own, second, first};
  if (primitive == Primitive::kConvolutionWeightGradient) return {first, own, second};
  return {first, second, own};
}

ByRole<NodeId> ArraysByRole(const Graph& graph, NodeId convolution);

// With stride 1, a forward pass and the gradient of an image are each the other with this window.
Window TurnedRound(Window window);

// A convolution of one group as a product: [pixels, depth] x [depth, filters].
struct UnfoldedSizes {
  Size pixels;  // Of the result, over all images.
  Size depth;   // Of a window, over all channels.
  Size filters;
};

UnfoldedSizes UnfoldedSizesOf(const Graph& graph, const Node& convolution);

enum class ConvolutionMethod : uint8_t {
  kDepthwise,  // A routine of library/depthwise.inc. The weights have their channels last.
  // These two are routines of routines/convolutions.inc and winograd.inc. They and the next three
  // take the weights in OIHW order.
  kImplicit,
  kWinograd,
  // Transient memory holds the windows.
  kUnfoldedByRows,
  // The same with all matrices transposed, for the forward pass. The weights are then the left
  // operand, which oneDNN reads in place, whereas it copies the right one. The result is
  // put there too, and then transposed back.
  kUnfoldedByColumns,
  // For the gradient of an image with few channels. The weights are first put with their channels
  // last, so that each row of a window is one run of the image.
  kUnfoldedByTaps,
  kDirect,  // oneDNN's convolution. The weights are dense in any order.
};

bool IsDepthwise(const Graph& graph, const Node& convolution);
// The methods that some call takes.
std::vector<ConvolutionMethod> PossibleMethods(const Graph& graph, const Node& convolution,
                                               const Target& target);
// Whether one generated kernel does all of it. That can have an epilogue.
inline bool IsOneKernel(ConvolutionMethod method) { return method <= ConvolutionMethod::kWinograd; }
// How frozen weights of a forward pass are best stored.
Packing BestPackingOf(const Graph& graph, const Node& convolution, const Target& target);
// The patches of 4 x 4 pixels that cover images of this shape.
Size PatchesOf(const Shape& images);
// It does if so many patches cover the images with little waste, as far as the sides are known.
bool SuitsWinograd(const Window& window, const Shape& weights, const Shape& images,
                   const Size& patches, const Target& target);

struct PredicatedMethod {
  ConvolutionMethod method;
  Number predicate;  // 1 in the calls that take this method, and otherwise 0.
};

// Each call takes exactly one of these.
std::vector<PredicatedMethod> MethodsOf(const Graph& graph, const Node& convolution,
                                        const Target& target, SizeExpressions& expressions);

// The scratch memory that the method of a call needs while it runs. The windows come first.
Number TransientBytesOf(const Graph& graph, const Node& convolution, const Target& target,
                        SizeExpressions& expressions);

}  // namespace sotd::compiler
