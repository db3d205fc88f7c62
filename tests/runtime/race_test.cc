#include "client_py/native/plan/race.h"

#include <gtest/gtest.h>

namespace sotd::native {
namespace {

// In milliseconds: of a call, and of what follows until the next one.
struct Lap {
  int call, rest;
};

bool IsLost(bool has_backward, Lap compiled, Lap replay, int calls_per_backward = 1) {
  Race race(has_backward);
  for (int call = 0; !race.IsOn(call / calls_per_backward);) ++call;
  for (Race::Clock::time_point now; !race.is_over();) {
    const Lap lap = race.next() == Race::Runner::kCompiled ? compiled : replay;
    race.Record(race.next(), now, now + std::chrono::milliseconds(lap.call));
    now += std::chrono::milliseconds(lap.call + lap.rest);
  }
  return race.is_lost();
}

TEST(Race, ABackwardCanMakeUpForASlowCall) {
  EXPECT_FALSE(IsLost(/*has_backward=*/true, {3, 2}, {2, 6}));
  EXPECT_TRUE(IsLost(/*has_backward=*/true, {3, 6}, {2, 6}));
  EXPECT_TRUE(IsLost(/*has_backward=*/false, {3, 2}, {2, 6}));
}

TEST(Race, CallsThatShareABackwardLoseNone) {
  EXPECT_FALSE(IsLost(/*has_backward=*/true, {3, 6}, {2, 6}, /*calls_per_backward=*/2));
}

TEST(Race, APeriodAloneLosesNone) { EXPECT_FALSE(IsLost(/*has_backward=*/true, {2, 50}, {3, 6})); }

}  // namespace
}  // namespace sotd::native
