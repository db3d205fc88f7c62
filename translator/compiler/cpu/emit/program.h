#pragma once

#include "absl/functional/function_ref.h"
#include "translator/compiler/cpu/emit/context.h"

namespace sotd::compiler {

// Makes a task of each step, and adds the kernels that they call to the module.
v1::Program EmitProgram(const EmitContext& context, const std::vector<Step>& steps, Module& module,
                        absl::FunctionRef<v1::Program(const Layout&)> compile_body);

}  // namespace sotd::compiler
