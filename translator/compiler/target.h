#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace sotd::compiler {

// All that passes know of the worker. cpu/machine.h makes one from what the worker reports.
struct Target {
  bool can_record_gradients = false;  // It can give a region's results an autograd node.
  bool has_convolutions = false;      // It has a library for those that no kernel of ours does.
  bool has_fast_products = false;     // That library beats our kernels at large matrix products.
  bool rounds_products = false;       // Their operands may be rounded to bfloat16.
  bool has_matrix_unit = false;       // Only the library can drive it, and only for those.
  bool has_paddle_3_2 = false;

  int64_t vector_bytes = 0;
  int64_t vector_registers = 0;
  std::vector<std::string> compiler_flags;  // For g++, to make an object of a source.
};

}  // namespace sotd::compiler
