#pragma once

#include "translator/compiler/cpu/emit/context.h"

namespace sotd::compiler {

// The kernel of a node from kIota to kOrder.
KernelText EmitIndexed(const EmitContext& context, NodeId id);

}  // namespace sotd::compiler
