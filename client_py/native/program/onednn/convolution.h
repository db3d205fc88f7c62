#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>

#include "client_py/native/program/executable.h"

namespace sotd::native {

using Pair = std::array<int64_t, 2>;  // Down, then across.

// See v1.Convolution. The operands are input, weights and output, in every pass.
struct Convolution {
  enum class Pass : uint8_t { kForward, kInputGradient, kWeightGradient };
  static constexpr size_t kPassCount = 3;

  Pass pass;
  Extents input;
  Strided weights;
  Extents output;
  Pair strides;
  Pair dilations;
  Pair padding_before;
  Pair padding_after;
  int64_t groups;
  bool rounds = false;

  friend auto operator<=>(const Convolution&, const Convolution&) = default;
};

std::unique_ptr<Executable> MakeExecutable(const Convolution& convolution);

}  // namespace sotd::native
