#pragma once

// The kernels of matrix products, and of the weights that are packed for them ahead of time.

#include <string>

#include "translator/compiler/cpu/emit/context.h"
#include "translator/compiler/cpu/microkernels.h"

namespace sotd::compiler {

// In the library.
std::string NameOf(const Microkernels& microkernels);
// The same, but for calls with very few of a symbolic number of rows, which get a flatter one.
std::string NameOf(const Microkernels& microkernels, const Size& rows, KernelText& text);

// `epilogue` may be null.
void EmitProduct(const EmitContext& context, NodeId id, const Cluster* epilogue, KernelText& text);

KernelText EmitPack(const EmitContext& context, NodeId id);

}  // namespace sotd::compiler
