#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "base/constant.h"
#include "base/helpers.h"

namespace sotd::sir {

// The leaf that gives the worker's thread a state of mixed precision.
inline constexpr std::string_view kSetAmp = helpers::leaves::kSetAmp;

// What Paddle's tracer holds about mixed precision.
struct Amp {
  int64_t level = 0;  // The value of an AmpLevel. At 0, the rest has no effect.
  std::string dtype = "float32";
  std::vector<std::string> allowed;  // Op names.
  std::vector<std::string> blocked;
  bool promotes = true;

  // The tuple of these five that `sotd._leaves.amp_state` gives.
  static absl::StatusOr<Amp> FromConstant(const Constant& tuple);
  Constant ToConstant() const;

  bool is_on() const { return level != 0; }
  friend bool operator==(const Amp&, const Amp&) = default;
};

}  // namespace sotd::sir
