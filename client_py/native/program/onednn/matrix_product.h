#pragma once

#include <memory>

#include "client_py/native/program/executable.h"

namespace sotd::native {

// See v1.MatrixProduct. The operands are left, right and result.
struct MatrixProduct {
  Strided left;
  Strided right;
  Strided result;
  bool rounds = false;

  friend auto operator<=>(const MatrixProduct&, const MatrixProduct&) = default;
};

std::unique_ptr<Executable> MakeExecutable(const MatrixProduct& product);

}  // namespace sotd::native
