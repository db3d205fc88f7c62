#pragma once

#include "translator/compiler/cpu/emit/context.h"

namespace sotd::compiler {

// The kernel of a cluster of pointwise nodes and reductions. Its innermost loop goes by vectors.
KernelText EmitLoops(const EmitContext& context, const Cluster& cluster);

// Defines a nest inside the kernel of its producer, and gives the library's Epilogue for it. That
// is an empty one if there is no nest.
std::string EmitEpilogue(const EmitContext& context, const Cluster* nest, KernelText& text);

}  // namespace sotd::compiler
