#pragma once

#include <memory>
#include <optional>

#include "client_py/native/program/routine.h"

namespace sotd::native {

// See v1.MatrixProduct. The operands are left, right, result, and the bias if there is one.
struct MatrixProduct {
  Strided left;
  Strided right;
  Strided result;
  std::optional<Strided> bias;
  bool accumulate = false;

  friend auto operator<=>(const MatrixProduct&, const MatrixProduct&) = default;
};

std::unique_ptr<Routine> MakeRoutine(const MatrixProduct& product);

}  // namespace sotd::native
