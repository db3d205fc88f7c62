#pragma once

// The ways in which a simulation is cut short.
//
// They are C++ exceptions, because Python's protocols nest deeply and any level may need them. None
// leaves the simulator, and no state is repaired on the way out: simulate.cc starts over instead.

#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "translator/simulator/reasons.h"

namespace sotd::simulator {

// The simulation's clock and budget: an instruction takes one tick, and costly work takes more.
// Equal answers from the worker give equal runs, so a tick names the same moment in every attempt.
using Tick = int64_t;

inline constexpr Tick kMaxTicks = 1'000'000;
inline constexpr int kMaxDepth = 200;  // Of frames, and of nested containers.
inline constexpr int kMaxRoundTrips = 2000;
inline constexpr size_t kMaxFacts = 500'000;
// An optimizer's work grows with its parameters. So each of the worker's tensors adds some ticks
// and a round trip to their budgets, until those have grown by this factor.
inline constexpr int kMostGrowth = 8;
inline constexpr Tick kTicksPerTensor = 500;

// The interpreter has to take over.
struct Interrupt {
  Reason reason;
  std::string detail;
  // The safepoint to break at; by default, the latest. Negative if there is none.
  std::optional<Tick> at;
};

// The worker is gone, or has sent nonsense.
struct Abort {
  absl::Status status;
};

// Leaves the current instruction to the interpreter.
[[noreturn]] inline void Refuse(Reason reason, std::string detail = {}) {
  throw Interrupt{reason, std::move(detail)};
}

}  // namespace sotd::simulator
