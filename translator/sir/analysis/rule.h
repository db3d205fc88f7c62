#pragma once

#include <cstdint>
#include <string_view>

#include "absl/status/statusor.h"
#include "translator/sir/argument.h"
#include "translator/sir/form.h"
#include "translator/sir/meta.h"

namespace sotd::sir {

class Context;

// A set of dtypes, one bit each.
using DTypes = uint16_t;

constexpr DTypes Only(DType dtype) { return static_cast<DTypes>(1U << static_cast<int>(dtype)); }
inline constexpr DTypes kBools = Only(DType::kBool);
inline constexpr DTypes kIndices = Only(DType::kInt32) | Only(DType::kInt64);
inline constexpr DTypes kHalves = Only(DType::kFloat16) | Only(DType::kBfloat16);
inline constexpr DTypes kFloats = Only(DType::kFloat32) | Only(DType::kFloat64);
inline constexpr DTypes kNumbers = kFloats | kIndices;
inline constexpr DTypes kPlain = kNumbers | kBools;
inline constexpr DTypes kEvery = 0xFFF;

enum RuleTrait : uint8_t {
  kInPlaceToo = 1,  // There is a leaf with a trailing underscore that writes to its first argument.
  kEmptyToo = 2,    // It holds for tensors without elements, for which many kernels differ.
  kReshapes = 4,    // Its leaf with an underscore gives the argument the result's shape and dtype.
  kMoves = 8,       // Its result is on the device that its last place names.
  kSparse = 16,     // It takes the calls that have a sparse tensor, and no other rule does.
};

using Outcome = absl::StatusOr<Argument>;

// What one leaf does, as far as can be told without data.
struct Rule {
  std::string_view callee;     // Without "ops.".
  std::string_view signature;  // See signature.h.
  Outcome (*apply)(Context&);
  DTypes dtypes;  // Those that Paddle has a CPU kernel for. Other calls have a trial.
  int traits = 0;
  const FormDefinition* form = nullptr;  // The one that Describe gives its calls.
};

}  // namespace sotd::sir
