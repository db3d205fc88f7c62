#pragma once

#include "translator/compiler/cpu/emit/context.h"

namespace sotd::compiler {

// The kernels that take one element at a time, by its position.
KernelText EmitIota(const EmitContext& context, NodeId id);
KernelText EmitCheck(const EmitContext& context, NodeId id);
KernelText EmitFirstEqual(const EmitContext& context, NodeId id);
KernelText EmitNonzero(const EmitContext& context, NodeId id);
KernelText EmitCumulative(const EmitContext& context, NodeId id);
KernelText EmitOrder(const EmitContext& context, NodeId id);

}  // namespace sotd::compiler
