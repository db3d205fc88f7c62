#include "client_py/native/plan/race.h"

#include <gtest/gtest.h>

namespace sotd::native {
namespace {

// In milliseconds: of a call, and of what follows until the next one.
struct Lap {
  int call, rest;
};

bool IsLost(
    bool has_backward, Lap compiled, Lap replay, int calls_per_backward = 1,
    int64_t (*size_of)(int call) = [](int) -> int64_t { return 1; }) {
  Race race(has_backward);
  Race::Clock::time_point now;
  for (int call = 0; call < 1000; ++call) {
    const bool is_on = race.IsOn({size_of(call)}, call / calls_per_backward, now);
    const Lap lap = is_on && race.next() == Race::Runner::kReplay ? replay : compiled;
    const std::chrono::milliseconds unit(size_of(call));
    if (is_on) race.Record(race.next(), now, now + lap.call * unit);
    if (is_on && race.is_over()) return race.is_lost();
    now += (lap.call + lap.rest) * unit;
  }
  return false;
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

TEST(Race, OnlyCallsOfEqualSizesAreCompared) {
  EXPECT_FALSE(
      IsLost(true, {2, 6}, {3, 6}, 1, [](int call) -> int64_t { return 9 - call % 2 * 8; }));
  EXPECT_TRUE(
      IsLost(true, {3, 6}, {2, 6}, 1, [](int call) -> int64_t { return 1 + call % 2 * 8; }));
}

TEST(Race, AClearLossNeedsFewCallsOfEqualSizes) {
  const auto rarely_equal = [](int call) -> int64_t { return 1 + call % 90; };
  EXPECT_TRUE(IsLost(false, {9, 1}, {2, 1}, 1, rarely_equal));
  EXPECT_FALSE(IsLost(false, {3, 1}, {2, 1}, 1, rarely_equal));
}

TEST(Race, SizesThatDoNotComeAgainGiveWayToOthers) {
  EXPECT_TRUE(
      IsLost(false, {3, 6}, {2, 6}, 1, [](int call) -> int64_t { return call < 103 ? 5 : 1; }));
}

}  // namespace
}  // namespace sotd::native
