#pragma once

// Emission, the last pass: turns each cluster into the tasks of a plan. A task calls a generated
// kernel or oneDNN, or repeats a program for each tile. The cluster `y = exp x` over 64 elements
// becomes a call of a kernel like
//
//   for (long i0 = 0; i0 < 64; i0 += kLanes) Store(y + i0, Exp(Load(x + i0, kLanes)), kLanes);

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "translator/compiler/cpu/emit/context.h"

namespace sotd::compiler {

// Compiles what is done for each tile.
using BodyCompiler = absl::FunctionRef<absl::StatusOr<v1::Program>(const Layout& body)>;

// Generated kernels go into `module`.
absl::StatusOr<v1::Program> EmitProgram(const EmitContext& context,
                                        const std::vector<Cluster>& clusters, Module& module,
                                        BodyCompiler compile_body);

}  // namespace sotd::compiler
