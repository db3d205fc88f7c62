#pragma once

#include <vector>

#include "translator/compiler/cpu/emit/context.h"

namespace sotd::compiler {

// The tasks of each method that cpu/convolutions.h chooses, under its predicate. A task's label
// says what it does for its method. Generated kernels go into `module`. `epilogue` may be null.
std::vector<v1::Task> EmitConvolution(const EmitContext& context, NodeId id,
                                      const Cluster* epilogue, Module& module);

}  // namespace sotd::compiler
