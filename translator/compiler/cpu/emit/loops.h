#pragma once

#include "translator/compiler/cpu/emit/context.h"

namespace sotd::compiler {

// The kernel of a cluster of pointwise nodes and reductions. Its innermost loop goes by vectors.
KernelText EmitLoops(const EmitContext& context, const Cluster& cluster);

}  // namespace sotd::compiler
