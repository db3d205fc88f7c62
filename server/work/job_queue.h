#pragma once

#include <chrono>
#include <condition_variable>
#include <deque>
#include <functional>
#include <future>
#include <map>
#include <memory>
#include <mutex>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "cache/entry.h"
#include "server/host/thread.h"

namespace sotd::server {

// Runs slow jobs on a few threads, and each once for all who ask for it together. Owners take
// turns, and the jobs of each run in order. Safe to call from many threads.
class JobQueue {
 public:
  using Clock = std::chrono::steady_clock;
  using Result = absl::StatusOr<cache::Bytes>;
  using Work = std::function<Result(const std::stop_token&)>;

  struct Options {
    int threads;
    size_t capacity;              // For each owner.
    Clock::duration retry_after;  // Until then, whoever asks for a failed job gets its error.
  };

  // A job that has not started is cancelled when its last ticket goes. One that has, finishes.
  struct Job {
    std::string key;
    Work work;
    std::promise<Result> promise;
    std::shared_future<Result> result = promise.get_future();
  };
  using Ticket = std::shared_ptr<const Job>;

  explicit JobQueue(Options options) : options_(options) {}
  JobQueue(const JobQueue&) = delete;
  JobQueue& operator=(const JobQueue&) = delete;
  // Asks the running jobs to stop, and waits for them.
  ~JobQueue();

  // Fails with kAborted if the queue is full.
  absl::StatusOr<Ticket> Submit(const std::string& owner, const std::string& key, Work work);
  // Fails the waiting jobs and all later ones, and lets the running ones go on until `deadline`.
  void Drain(Clock::time_point deadline);
  // How many jobs with such a key are waiting or running.
  size_t size(std::string_view prefix = "");

 private:
  struct Failure {
    absl::Status status;
    Clock::time_point expiry;
  };

  void Run();
  std::shared_ptr<Job> TakeNext();
  void Prune();

  const Options options_;
  std::stop_source stop_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::map<std::string, std::weak_ptr<Job>> jobs_;
  std::map<std::string, std::deque<std::weak_ptr<Job>>> waiting_;  // By owner. None is empty.
  std::string last_owner_;
  std::map<std::string, Failure> failures_;
  size_t running_ = 0;
  bool is_draining_ = false;
  std::vector<std::unique_ptr<Thread>> threads_;
};

}  // namespace sotd::server
