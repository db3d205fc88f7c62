#pragma once

#include "translator/compiler/cpu/emit/context.h"

namespace sotd::compiler {

// The kernels that read or write where indices say. They move whole rows by vectors.
KernelText EmitGather(const EmitContext& context, NodeId id);
KernelText EmitScatter(const EmitContext& context, NodeId id);
KernelText EmitPropagation(const EmitContext& context, NodeId id);
KernelText EmitGatheredDot(const EmitContext& context, NodeId id);

}  // namespace sotd::compiler
