#pragma once

// Rewrites a convolution as another that the kernels take faster. It is a part of products.h.
//
//   3 x 3 over an image of one line    becomes    1 x 3, since the other taps meet only padding
//   dilated by 2                       becomes    plain, over four interleaved *subimages*
//   a gradient of 4 x 4 with stride 2  becomes    one of 2 x 2 for each subimage
//   two filters for each channel       becomes    depthwise, over two copies of each
//   depthwise over 3 channels          becomes    one for each *plane*, if its lines are long
//   the same over 8 small images       becomes    depthwise over one image of 24 channels
//   with 3 filters                     becomes    the gradient of an image of 3 channels
//
// The last three fill the lanes of vectors, which otherwise run along the channels of the result.
// In a plane they run along a line, and in such a gradient along the taps.

#include <optional>

#include "translator/compiler/cpu/layout.h"
#include "translator/compiler/ir/terms.h"
#include "translator/compiler/target.h"

namespace sotd::compiler {

// Pixels are moved with their channels last, which is how they lie.
inline Term ChannelsLast(Term x) { return Transpose(x, OrderOfImages()); }
inline Term ChannelsFirst(Term x) { return Transpose(x, Inverse(OrderOfImages())); }

// Any pass of a convolution, with its operands in the order of its primitive.
struct ConvolutionCall {
  Primitive primitive;
  Term first, second;
  Window window;
  Shape shape;
  const Target* target;
};

using Convolver = Term(const ConvolutionCall&);

// `convolve` builds the other one, which it may rewrite in turn.
std::optional<Term> AsFasterConvolution(const ConvolutionCall& call, Convolver* convolve);

}  // namespace sotd::compiler
