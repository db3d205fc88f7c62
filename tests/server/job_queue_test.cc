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

  JobQueue::Work Note(const char* name) {
    return [this, name](const std::stop_token&) {
      order_ += name;
      return cache::Bytes();
    };
  }

  std::string order_;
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

TEST_F(JobQueueTest, EqualKeysShareAJob) {
  JobQueue queue({.threads = 1, .capacity = 8});
  const JobQueue::Ticket busy = Occupy(queue);
  const JobQueue::Ticket ticket = queue.Submit("red", "wanted", count_).value();
  EXPECT_EQ(queue.Submit("red", "wanted", count_).value(), ticket);
  EXPECT_EQ(queue.size(), 2);
  release_.count_down();
  EXPECT_TRUE(ticket->get().ok());
  EXPECT_EQ(runs_, 1);
}

TEST_F(JobQueueTest, TheCostliestGoesFirstAndSpareJobsLast) {
  JobQueue queue({.threads = 1, .capacity = 8});
  const JobQueue::Ticket busy = Occupy(queue);
  const std::shared_future<JobQueue::Result> left = *queue.Submit("red", "l", Note("l")).value();
  std::vector<JobQueue::Ticket> tickets;
  for (const char* key : {"s", "a", "b", "c"})
    tickets.push_back(queue.Submit("red", key, Note(key)).value());
  queue.Submit("red", "dropped", Note("dropped")).IgnoreError();
  queue.Supersede("dropped");
  queue.Supersede("s");
  queue.Charge("b", 3);
  queue.Charge("c", 2);
  queue.Charge("c", 2);
  release_.count_down();
  left.wait();
  for (const JobQueue::Ticket& ticket : tickets) ticket->wait();
  EXPECT_EQ(order_, "cbals");
  EXPECT_EQ(queue.size(), 0);
}

TEST_F(JobQueueTest, ASpareJobGivesWayAndStartsOver) {
  JobQueue queue({.threads = 1, .capacity = 8, .retry_after = 1h});
  const auto slow_at_first = [this](const std::stop_token& stop) -> JobQueue::Result {
    order_ += "s";
    if (++runs_ > 1) return cache::Bytes();
    started_.count_down();
    while (!stop.stop_requested()) std::this_thread::yield();
    return absl::UnavailableError("stopped");
  };
  const std::shared_future<JobQueue::Result> spare =
      *queue.Submit("red", "s", slow_at_first).value();
  started_.wait();
  const JobQueue::Ticket wanted = queue.Submit("red", "w", Note("w")).value();
  EXPECT_TRUE(spare.get().ok());
  EXPECT_EQ(order_, "sws");
}

TEST_F(JobQueueTest, AFullQueueDropsASpareJobOrRefuses) {
  JobQueue queue({.threads = 1, .capacity = 1});
  const JobQueue::Ticket busy = Occupy(queue);
  queue.Submit("red", "spare", fail_).IgnoreError();
  const JobQueue::Ticket waiting = queue.Submit("red", "a", count_).value();
  EXPECT_TRUE(absl::IsAborted(queue.Submit("red", "b", count_).status()));
  release_.count_down();
  waiting->wait();
  EXPECT_EQ(runs_, 1);
}

TEST_F(JobQueueTest, AFailureIsKeptForAWhile) {
  JobQueue queue({.threads = 1, .capacity = 1, .retry_after = 1h});
  EXPECT_EQ(queue.Submit("red", "a", fail_).value()->get().status().message(), "broken");
  EXPECT_EQ(queue.Submit("red", "a", count_).status().message(), "broken");
}

TEST_F(JobQueueTest, AFailureIsThenTriedAgain) {
  JobQueue queue({.threads = 1, .capacity = 1, .retry_after = 0s});
  EXPECT_FALSE(queue.Submit("red", "a", fail_).value()->get().ok());
  EXPECT_TRUE(queue.Submit("red", "a", count_).value()->get().ok());
}

TEST_F(JobQueueTest, ADrainFinishesOnlyWhatIsRunning) {
  JobQueue queue({.threads = 1, .capacity = 8});
  const JobQueue::Ticket running = Occupy(queue);
  const JobQueue::Ticket waiting = queue.Submit("red", "a", count_).value();
  const std::jthread drain([&] { queue.Drain(JobQueue::Clock::now() + 1h); });
  EXPECT_TRUE(absl::IsUnavailable(waiting->get().status()));
  EXPECT_TRUE(absl::IsUnavailable(queue.Submit("red", "b", count_).status()));
  release_.count_down();
  EXPECT_TRUE(running->get().ok());
}

TEST_F(JobQueueTest, OwnersTakeTurnsAndEachHasItsOwnRoom) {
  JobQueue queue({.threads = 1, .capacity = 3});
  const JobQueue::Ticket busy = Occupy(queue);
  std::vector<JobQueue::Ticket> tickets;
  for (const char* key : {"r1", "r2", "r3", "b1", "b2"}) {
    tickets.push_back(queue.Submit(key[0] == 'r' ? "red" : "blue", key, Note(key)).value());
  }
  EXPECT_TRUE(absl::IsAborted(queue.Submit("red", "r4", count_).status()));
  release_.count_down();
  for (const JobQueue::Ticket& ticket : tickets) ticket->wait();
  EXPECT_EQ(order_, "b1r1b2r2r3");
}

}  // namespace
}  // namespace sotd::server
