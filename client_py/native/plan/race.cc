#include "client_py/native/plan/race.h"

#include <algorithm>
#include <utility>

namespace sotd::native {
namespace {

constexpr int kCallsBefore = 100;  // So that the calls of replay cost little in all.

}  // namespace

void Race::Best::Add(Runner runner, Clock::duration time) {
  Clock::duration& best = times_[static_cast<size_t>(runner)];
  best = std::min(best, time);
}

bool Race::IsOn(int64_t backward_time) {
  if (++calls_ > kCallsBefore) return true;
  const bool follows_backward = std::exchange(backward_time_, backward_time) != backward_time;
  calls_after_backward_ = follows_backward ? calls_after_backward_ + 1 : 0;
  return false;
}

void Race::Record(Runner runner, Clock::time_point start, Clock::time_point end) {
  of_calls_.Add(runner, end - start);
  if (laps_++ > 0) of_periods_.Add(last_runner_, start - last_start_);
  last_runner_ = runner;
  last_start_ = start;
}

// The first lap of replay is cold, and a clear lead needs no more than one after it.
bool Race::is_over() const {
  return !CanLose() || laps_ >= 12 || (laps_ >= 4 && of_calls_.SpeedUp() > 2);
}

bool Race::CanLose() const { return !has_backward_ || calls_after_backward_ >= kCallsBefore / 2; }

bool Race::is_lost() const {
  constexpr double kLeastSpeedUp = 0.95;  // Below 1, so that noise does not decide a tie.
  return CanLose() && of_calls_.SpeedUp() < kLeastSpeedUp &&
         (!has_backward_ || of_periods_.SpeedUp() < kLeastSpeedUp);
}

}  // namespace sotd::native
