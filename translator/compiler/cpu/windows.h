#pragma once

// Rewrites a convolution as another with less work. It is a part of products.h.
//
// Taps that only ever meet the padding are dropped:
//
//   3 x 3 over an image of one line    becomes    1 x 3
//
// Vectors run along the filters, so a few filters would leave most lanes idle. Such a convolution
// is taken as the gradient of an image with few channels, whose vectors run along the taps.

#include "absl/functional/function_ref.h"
#include "translator/compiler/ir/terms.h"

namespace sotd::compiler {

// Any pass of a convolution, with its operands in the order of its primitive.
struct ConvolutionCall {
  Primitive primitive;
  Term first, second;
  Window window;
  Shape shape;
};

// `build` gives the term of the simpler call.
Term WithoutIdleTaps(ConvolutionCall call, absl::FunctionRef<Term(const ConvolutionCall&)> build);

ConvolutionCall WithLanesInUse(ConvolutionCall call);

}  // namespace sotd::compiler
