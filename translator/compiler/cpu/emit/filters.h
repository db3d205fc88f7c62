#pragma once

// The convolutions that one routine of library/ does. See ConvolutionMethod. `epilogue` may be
// null.

#include "translator/compiler/cpu/emit/context.h"

namespace sotd::compiler {

void EmitDepthwise(const EmitContext& context, NodeId id, const Cluster* epilogue,
                   KernelText& text);
void EmitImplicit(const EmitContext& context, NodeId id, const Cluster* epilogue, KernelText& text);
void EmitWinograd(const EmitContext& context, NodeId id, const Cluster* epilogue, KernelText& text);

}  // namespace sotd::compiler
