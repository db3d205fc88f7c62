#include "client_py/native/plan/race.h"

#include <algorithm>

namespace sotd::native {

void Race::Record(Runner runner, Clock::duration time) {
  Clock::duration& best = best_[static_cast<size_t>(runner)];
  best = std::min(best, time);
  ++laps_;
}

// The first lap of replay is cold, and a clear lead needs no more than one after it.
bool Race::is_over() const { return laps_ >= 12 || (laps_ >= 4 && SpeedUp() > 2); }

double Race::SpeedUp() const { return std::chrono::duration<double>(best_[1]) / best_[0]; }

}  // namespace sotd::native
