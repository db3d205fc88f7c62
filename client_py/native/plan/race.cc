#include "client_py/native/plan/race.h"

#include <algorithm>
#include <utility>

namespace sotd::native {
namespace {

constexpr int kCallsBefore = 100;           // So that the calls of replay cost little in all.
constexpr int kMostCallsBetweenLaps = 100;  // Then other sizes get their turn.

}  // namespace

void Race::Best::Add(Runner runner, Clock::duration time) {
  Clock::duration& best = times_[static_cast<size_t>(runner)];
  best = std::min(best, time);
}

bool Race::IsOn(const std::vector<int64_t>& sizes, int64_t backward_time, Clock::time_point now) {
  if (++calls_ <= kCallsBefore) {
    const bool follows_backward = std::exchange(backward_time_, backward_time) != backward_time;
    calls_after_backward_ = follows_backward ? calls_after_backward_ + 1 : 0;
    return false;
  }
  if (const auto start = std::exchange(last_start_, std::nullopt))
    heat_.of_periods.Add(last_runner_, now - *start);
  if (sizes != heat_.sizes) {
    if (calls_ - heat_.last_call <= kMostCallsBetweenLaps) return false;
    heat_ = {sizes};
  }
  heat_.last_call = calls_;
  return true;
}

void Race::Record(Runner runner, Clock::time_point start, Clock::time_point end) {
  heat_.of_calls.Add(runner, end - start);
  ++heat_.laps;
  last_runner_ = runner;
  last_start_ = start;
}

// The first lap of replay is cold, and a clear lead needs no more than one after it. A loss is for
// good, so it takes two warm laps of each.
bool Race::is_over() const {
  return !CanLose() || heat_.laps >= 12 || (heat_.laps >= 4 && heat_.of_calls.SpeedUp() > 2) ||
         (heat_.laps >= 6 && IsSlowerThan(0.5));
}

bool Race::CanLose() const { return !has_backward_ || calls_after_backward_ >= kCallsBefore / 2; }

bool Race::is_lost() const {
  constexpr double kLeastSpeedUp = 0.95;  // Below 1, so that noise does not decide a tie.
  return CanLose() && IsSlowerThan(kLeastSpeedUp);
}

bool Race::IsSlowerThan(double speed_up) const {
  return heat_.of_calls.SpeedUp() < speed_up &&
         (!has_backward_ || heat_.of_periods.SpeedUp() < speed_up);
}

}  // namespace sotd::native
