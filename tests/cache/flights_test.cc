#include "cache/flights.h"

#include <gtest/gtest.h>

#include <atomic>
#include <thread>
#include <vector>

namespace sotd::cache {
namespace {

using namespace std::chrono_literals;

TEST(FlightsTest, KeysAreLedApart) {
  Flights flights(1h);
  auto lease = flights.Lead("a", 0s);
  EXPECT_NE(lease, nullptr);
  EXPECT_NE(flights.Lead("b", 0s), nullptr);
  EXPECT_EQ(flights.Lead("a", 0s), nullptr);
  lease.reset();
  EXPECT_NE(flights.Lead("a", 0s), nullptr);
}

TEST(FlightsTest, OnlyABlockedLeaderIsReplaced) {
  Flights flights(0s);
  auto first = flights.Lead("a", 0s);
  EXPECT_EQ(flights.Lead("a", 0s), nullptr);
  first->SetBlocked(true);
  const auto second = flights.Lead("a", 0s);
  EXPECT_NE(second, nullptr);
  first.reset();  // That must not end its successor's lease.
  EXPECT_EQ(flights.Lead("a", 0s), nullptr);
}

TEST(FlightsTest, ThreadsThatMissTogetherWorkOnce) {
  Flights flights(1h);
  std::atomic<int> results = 0;
  std::vector<std::jthread> threads(16);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      while (results == 0) {
        if (const auto lease = flights.Lead("a", 1h); lease != nullptr && results == 0) {
          std::this_thread::sleep_for(20ms);
          ++results;
        }
      }
    });
  }
  threads.clear();
  EXPECT_EQ(results, 1);
}

}  // namespace
}  // namespace sotd::cache
