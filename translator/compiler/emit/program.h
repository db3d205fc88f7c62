#pragma once

#include "translator/compiler/emit/context.h"

namespace sotd::compiler {

// Makes a task of each step, and adds the kernels that they call to the module.
v1::Program EmitProgram(const EmitContext& context, const std::vector<Step>& steps, Module& module);

}  // namespace sotd::compiler
