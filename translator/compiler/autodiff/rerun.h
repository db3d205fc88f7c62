#pragma once

// The recomputation of a region with derivatives. What Paddle's higher nodes hold cannot be told op
// by op, so a *rerun* simply makes the calls again, on the inputs as forward saw them:
//
//   g = grad(tanh(x @ w), x)    is run again on x and w, or on copies if they have changed since
//
// A rerun that starts from all of its backward's inputs is *derivable*: the worker can capture it
// together with a `grad` of its own.

#include "translator/compiler/autodiff/call_writer.h"

namespace sotd::compiler {

// Forward must save the nodes that it lists: the old contents of inputs that the region writes.
Recomputation WriteRerun(const LoweredRegion& region, const Stretch& stretch,
                         SizeExpressions& expressions);

}  // namespace sotd::compiler
