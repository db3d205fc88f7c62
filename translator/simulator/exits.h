#pragma once

// The ways out of a simulation that is under way.
//
// They are C++ exceptions, because Python's protocols nest deeply and any level may need them. None
// leaves the simulator, and nothing is repaired on the way: simulate.cc starts over instead.

#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "translator/simulator/reasons.h"

namespace sotd::simulator {

// Counts simulated instructions. Equal answers give equal runs, so a tick names a moment.
using Tick = int64_t;

inline constexpr Tick kMaxTicks = 1'000'000;
inline constexpr int kMaxDepth = 200;  // Of frames, and of nested containers.
inline constexpr int kMaxRoundTrips = 2000;
inline constexpr size_t kMaxFacts = 500'000;

// The interpreter has to take over.
struct Interrupt {
  Reason reason;
  std::string detail;
  // Where, if not at the latest moment that can be resumed. Negative: there is no such moment.
  std::optional<Tick> at;
};

// The worker is gone, or has sent nonsense.
struct Abort {
  absl::Status status;
};

[[noreturn]] inline void Refuse(Reason reason, std::string detail = {}) {
  throw Interrupt{reason, std::move(detail)};
}

}  // namespace sotd::simulator
