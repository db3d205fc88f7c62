#pragma once

// Kernels that call a routine of library/.

#include <optional>

#include "translator/compiler/cpu/emit/context.h"

namespace sotd::compiler {

// Nothing unless the step is a copy that changes the innermost axis.
std::optional<KernelText> EmitTranspose(const EmitContext& context, const Step& step);

KernelText EmitProduct(const EmitContext& context, NodeId id);

KernelText EmitRecurrent(const EmitContext& context, NodeId id);

// Pooling, and depthwise convolution.
KernelText EmitWindowed(const EmitContext& context, NodeId id);

}  // namespace sotd::compiler
