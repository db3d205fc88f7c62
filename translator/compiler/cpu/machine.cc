#include "translator/compiler/cpu/machine.h"

namespace sotd::compiler {
namespace {

std::vector<std::string> CompilerFlags(const v1::Target& worker) {
  // Without contraction, a value that backward recomputes has the bits that it had in forward.
  std::vector<std::string> flags = {"-std=c++17",
                                    "-O2",
                                    "-c",
                                    "-fPIC",
                                    "-ffunction-sections",
                                    "-fdata-sections",
                                    "-ffp-contract=off",
                                    "-fno-math-errno",
                                    "-fno-trapping-math",
                                    "-fno-exceptions",
                                    "-fno-tree-vectorize",
                                    "-fno-stack-protector",
                                    "-fvisibility=hidden",
                                    "-w",
                                    "-Wno-psabi"};
  flags.insert(flags.end(), kFlagsForGcc.begin(), kFlagsForGcc.end());
  if (worker.vectors() == v1::Target::AVX512) {
    flags.emplace_back("-march=x86-64-v4");
    if (worker.bfloat16() >= v1::Target::DOT_PRODUCTS) flags.emplace_back("-mavx512bf16");
  } else if (worker.vectors() == v1::Target::AVX2) {
    flags.emplace_back("-march=x86-64-v3");
  } else if (worker.machine() == "x86_64") {
    flags.emplace_back("-march=x86-64");  // Some compilers assume more.
  }
  return flags;
}

}  // namespace

Target TargetOf(const v1::Target& worker) {
  const bool has_avx512 = worker.vectors() == v1::Target::AVX512;
  const bool has_avx2 = worker.vectors() == v1::Target::AVX2;
  return {.can_record_gradients = worker.has_autograd_shim(),
          .has_convolutions = worker.has_onednn(),
          // For AVX2, oneDNN has only a routine that is slower than the generated one.
          .has_fast_products = worker.has_onednn() && !has_avx2,
          .rounds_products = worker.bfloat16() != v1::Target::UNUSED,
          .has_matrix_unit = worker.has_onednn() && worker.bfloat16() == v1::Target::AMX,
          .has_paddle_3_2 = worker.has_paddle_3_2(),
          .vector_bytes = has_avx512 ? 64
                          : has_avx2 ? 32
                                     : 16,
          .vector_registers = has_avx512 ? 32 : 16,
          .compiler_flags = CompilerFlags(worker)};
}

}  // namespace sotd::compiler
