#pragma once

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "translator/compiler/cpu/emit/context.h"

namespace sotd::compiler {

// Compiles what is done for each tile.
using BodyCompiler = absl::FunctionRef<absl::StatusOr<v1::Program>(const Layout& body)>;

// The last pass: a task for each step. Generated kernels go into `module`.
absl::StatusOr<v1::Program> EmitProgram(const EmitContext& context, const std::vector<Step>& steps,
                                        Module& module, BodyCompiler compile_body);

}  // namespace sotd::compiler
