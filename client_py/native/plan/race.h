#pragma once

#include <array>
#include <chrono>
#include <cstdint>

namespace sotd::native {

// Times a few calls of a compiled plan against as many of replay, once the graph is in steady use.
class Race {
 public:
  enum class Runner : uint8_t { kCompiled, kReplay };
  using Clock = std::chrono::steady_clock;

  // Counts a call. True if it is one of those to time.
  bool IsOn() { return ++calls_ > kCallsBefore; }
  Runner next() const { return laps_ % 2 == 0 ? Runner::kCompiled : Runner::kReplay; }
  void Record(Runner runner, Clock::duration time);

  bool is_over() const;
  bool is_lost() const { return SpeedUp() < kLeastSpeedUp; }

 private:
  static constexpr int kCallsBefore = 100;       // So that the calls of replay cost little in all.
  static constexpr double kLeastSpeedUp = 0.95;  // Below 1, so that noise does not decide a tie.

  double SpeedUp() const;

  int64_t calls_ = 0;
  int laps_ = 0;
  std::array<Clock::duration, 2> best_ = {Clock::duration::max(), Clock::duration::max()};
};

}  // namespace sotd::native
