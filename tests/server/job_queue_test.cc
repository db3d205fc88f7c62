#include "server/work/job_queue.h"

#include <gtest/gtest.h>

#include <atomic>
#include <latch>
#include <stdexcept>
#include <thread>

namespace sotd::server {
namespace {

using namespace std::chrono_literals;

class JobQueueTest : public ::testing::Test {
 protected:
  // Keeps the one thread busy until `release_` opens.
  JobQueue::Ticket Occupy(JobQueue& queue) {
    auto ticket = queue.Submit("red", "busy", [this](const std::stop_token&) {
      started_.count_down();
      release_.wait();
      return cache::Bytes();
    });
    started_.wait();
    return ticket.value();
  }

  std::latch started_{1};
  std::latch release_{1};
  std::atomic<int> runs_ = 0;
  const JobQueue::Work count_ = [this](const std::stop_token&) {
    ++runs_;
    return cache::Bytes();
  };
  const JobQueue::Work fail_ = [this](const std::stop_token&) -> JobQueue::Result {
    ++runs_;
    throw std::runtime_error("broken");
  };
};

TEST_F(JobQueueTest, EqualKeysShareAJobAndAbandonedJobsNeverRun) {
  JobQueue queue({.threads = 1, .capacity = 8});
  Occupy(queue);
  queue.Submit("red", "abandoned", count_).IgnoreError();
  const JobQueue::Ticket ticket = queue.Submit("red", "wanted", count_).value();
  EXPECT_EQ(queue.Submit("red", "wanted", count_).value(), ticket);
  EXPECT_EQ(queue.size(), 2);
  release_.count_down();
  EXPECT_TRUE(ticket->result.get().ok());
  EXPECT_EQ(runs_, 1);
}

TEST_F(JobQueueTest, AFullQueueRefuses) {
  JobQueue queue({.threads = 1, .capacity = 1});
  Occupy(queue);
  const auto waiting = queue.Submit("red", "a", count_);
  EXPECT_TRUE(absl::IsAborted(queue.Submit("red", "b", count_).status()));
  release_.count_down();
}

TEST_F(JobQueueTest, AFailureIsKeptForAWhile) {
  JobQueue queue({.threads = 1, .capacity = 1, .retry_after = 1h});
  EXPECT_EQ(queue.Submit("red", "a", fail_).value()->result.get().status().message(), "broken");
  EXPECT_EQ(queue.Submit("red", "a", count_).status().message(), "broken");
}

TEST_F(JobQueueTest, AFailureIsThenTriedAgain) {
  JobQueue queue({.threads = 1, .capacity = 1, .retry_after = 0s});
  EXPECT_FALSE(queue.Submit("red", "a", fail_).value()->result.get().ok());
  EXPECT_TRUE(queue.Submit("red", "a", count_).value()->result.get().ok());
}

TEST_F(JobQueueTest, ADrainFinishesOnlyWhatIsRunning) {
  JobQueue queue({.threads = 1, .capacity = 8});
  const JobQueue::Ticket running = Occupy(queue);
  const JobQueue::Ticket waiting = queue.Submit("red", "a", count_).value();
  const std::jthread drain([&] { queue.Drain(JobQueue::Clock::now() + 1h); });
  EXPECT_TRUE(absl::IsUnavailable(waiting->result.get().status()));
  EXPECT_TRUE(absl::IsUnavailable(queue.Submit("red", "b", count_).status()));
  release_.count_down();
  EXPECT_TRUE(running->result.get().ok());
}

TEST_F(JobQueueTest, OwnersTakeTurnsAndEachHasItsOwnRoom) {
  JobQueue queue({.threads = 1, .capacity = 3});
  const JobQueue::Ticket busy = Occupy(queue);
  std::string order;
  std::vector<JobQueue::Ticket> tickets;
  for (const char* key : {"r1", "r2", "r3", "b1", "b2"}) {
    const auto note = [&order, key](const std::stop_token&) {
      order += key;
      return cache::Bytes();
    };
    tickets.push_back(queue.Submit(key[0] == 'r' ? "red" : "blue", key, note).value());
  }
  EXPECT_TRUE(absl::IsAborted(queue.Submit("red", "r4", count_).status()));
  release_.count_down();
  for (const JobQueue::Ticket& ticket : tickets) ticket->result.wait();
  EXPECT_EQ(order, "b1r1b2r2r3");
}

}  // namespace
}  // namespace sotd::server
