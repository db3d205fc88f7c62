#pragma once

#include "translator/compiler/cpu/emit/context.h"

namespace sotd::compiler {

// The kernel of a step of pointwise nodes and reductions. Its innermost loop goes by vectors.
KernelText EmitLoops(const EmitContext& context, const Step& step);

}  // namespace sotd::compiler
