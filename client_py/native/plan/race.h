#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <optional>
#include <vector>

namespace sotd::native {

// Times a few calls of a compiled plan against as many of replay, once the graph is in steady use.
// All these *laps* have the same sizes.
//
// Replay's backward is Paddle's, and cannot be timed. It lies in the *period* from one call to the
// next, so a plan with a backward loses only if both its calls and their periods are slower. It
// cannot lose unless each call has a backward of its own.
class Race {
 public:
  enum class Runner : uint8_t { kCompiled, kReplay };
  using Clock = std::chrono::steady_clock;

  explicit Race(bool has_backward) : has_backward_(has_backward) {}

  // Counts a call, and is true if it is one of those to time. `backward_time` is that of all the
  // plan's backwards so far.
  bool IsOn(const std::vector<int64_t>& sizes, int64_t backward_time, Clock::time_point now);
  Runner next() const { return heat_.laps % 2 == 0 ? Runner::kCompiled : Runner::kReplay; }
  void Record(Runner runner, Clock::time_point start, Clock::time_point end);

  bool is_over() const;
  bool is_lost() const;

 private:
  // The shortest time of each runner.
  class Best {
   public:
    void Add(Runner runner, Clock::duration time);
    double SpeedUp() const { return std::chrono::duration<double>(times_[1]) / times_[0]; }

   private:
    std::array<Clock::duration, 2> times_ = {Clock::duration::max(), Clock::duration::max()};
  };

  // The laps at one set of sizes.
  struct Heat {
    std::vector<int64_t> sizes;
    int64_t last_call = 0;
    int laps = 0;
    Best of_calls;
    Best of_periods;
  };

  bool CanLose() const;
  bool IsSlowerThan(double speed_up) const;

  bool has_backward_;
  int64_t calls_ = 0;
  int64_t backward_time_ = 0;
  int calls_after_backward_ = 0;  // In a row.
  Heat heat_;
  Runner last_runner_ = Runner::kCompiled;
  std::optional<Clock::time_point> last_start_;  // If the last call was a lap.
};

}  // namespace sotd::native
