#pragma once

// Chooses how each convolution is computed. Layout, memory planning and emission all ask here.
//
// Weights can change between calls without a sign, so oneDNN must pack them again in each. Where
// the weights are larger than the image's windows, it is cheaper to *unfold* the image (im2col):
// to copy each window into a row of a matrix, and multiply that by the weights where they lie. If
// the number of pixels is symbolic, the plan holds each method that can win, under a predicate:
//
//   256 filters of 3 x 3 over n images of 4 x 4    are unfolded by columns up to n = 2,
//                                                  by rows up to n = 32, and direct from there

#include <cstdint>
#include <vector>

#include "translator/compiler/ir/graph.h"
#include "translator/compiler/ir/size_expressions.h"

namespace sotd::compiler {

// Something of each array of a convolution, by the array's role in the forward pass. A gradient
// reads `result`, and writes one of the others.
template <typename Item>
struct ByRole {
  Item image;
  Item weights;
  Item result;
};

ByRole<NodeId> ArraysByRole(const Graph& graph, NodeId convolution);

// A convolution of one group as a product: [pixels, depth] x [depth, filters].
struct UnfoldedSizes {
  Size pixels;  // Of the result, over all images.
  Size depth;   // Of a window, over all channels.
  Size filters;
};

UnfoldedSizes UnfoldedSizesOf(const Graph& graph, const Node& convolution);

enum class ConvolutionMethod : uint8_t {
  kDepthwise,  // A routine of library/windows.inc. The weights have their channels last.
  // The weights are in OIHW order, and transient memory holds the windows.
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
// Whether it is unfolded at any size.
bool MayUnfold(const Graph& graph, const Node& convolution);

struct PredicatedMethod {
  ConvolutionMethod method;
  Number predicate;  // 1 in the calls that take this method, and otherwise 0.
};

// Each call takes exactly one of these.
std::vector<PredicatedMethod> MethodsOf(const Graph& graph, const Node& convolution,
                                        SizeExpressions& expressions);

// The scratch memory that the method of a call needs while it runs. The windows come first.
Number TransientBytesOf(const Graph& graph, const Node& convolution, SizeExpressions& expressions);

}  // namespace sotd::compiler
