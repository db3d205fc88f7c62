#include "client_py/native/plan/race.h"

#include <algorithm>

namespace sotd::native {

void Race::Best::Add(Runner runner, Clock::duration time) {
  Clock::duration& best = times_[static_cast<size_t>(runner)];
  best = std::min(best, time);
}

void Race::Record(Runner runner, Clock::time_point start, Clock::time_point end) {
  of_calls_.Add(runner, end - start);
  if (laps_++ > 0) of_periods_.Add(last_runner_, start - last_start_);
  last_runner_ = runner;
  last_start_ = start;
}

// The first lap of replay is cold, and a clear lead needs no more than one after it.
bool Race::is_over() const { return laps_ >= 12 || (laps_ >= 4 && of_calls_.SpeedUp() > 2); }

bool Race::is_lost() const {
  constexpr double kLeastSpeedUp = 0.95;  // Below 1, so that noise does not decide a tie.
  return of_calls_.SpeedUp() < kLeastSpeedUp &&
         (!has_backward_ || of_periods_.SpeedUp() < kLeastSpeedUp);
}

}  // namespace sotd::native
