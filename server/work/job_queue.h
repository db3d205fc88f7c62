#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <future>
#include <list>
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
// turns, and the job of each that has cost the most by being late goes first.
//
// A job that nobody has a ticket for is *spare*. It comes after all others, and is stopped, to
// start over later, if one of those needs its thread. Safe to call from many threads.
class JobQueue {
 public:
  using Clock = std::chrono::steady_clock;
  using Result = absl::StatusOr<cache::Bytes>;
  using Work = std::function<Result(const std::stop_token&)>;

  struct Options {
    int threads;
    size_t capacity;              // For each owner. Spare jobs make room.
    Clock::duration retry_after;  // Until then, whoever asks for a failed job gets its error.
  };

  // It must not outlive the queue.
  using Ticket = std::shared_ptr<const std::shared_future<Result>>;

  explicit JobQueue(Options options) : options_(options) {}
  JobQueue(const JobQueue&) = delete;
  JobQueue& operator=(const JobQueue&) = delete;
  // Asks the running jobs to stop, and waits for them.
  ~JobQueue();

  // Fails with kAborted if the queue is full.
  absl::StatusOr<Ticket> Submit(const std::string& owner, const std::string& key, Work work);
  // Without a ticket, and only if there is room.
  void SubmitSpare(const std::string& owner, const std::string& key, Work work);
  // Somebody has lost that many more seconds for the lack of the job.
  void Charge(const std::string& key, double seconds);
  // Makes the job spare, and drops it with its last ticket. A new ticket or charge undoes that.
  void Supersede(const std::string& key);
  // Fails the waiting jobs and all later ones, and lets the running ones go on until `deadline`.
  void Drain(Clock::time_point deadline);

  // How many jobs with such a key are waiting or running.
  size_t size(std::string_view prefix = "");
  size_t running();

 private:
  struct Job {
    bool is_running() const { return run.stop_possible(); }
    bool is_spare() const { return tickets == 0 || is_superseded; }

    std::string owner;
    std::string key;
    Work work;
    std::promise<Result> promise;
    std::shared_future<Result> result = promise.get_future();
    int tickets = 0;
    double charge = 0;
    bool is_superseded = false;
    std::stop_source run{std::nostopstate};
  };

  struct Failure {
    absl::Status status;
    Clock::time_point expiry;
  };

  void Run();
  // All of these need `mutex_`.
  std::shared_ptr<Job> Find(const std::string& key);
  absl::StatusOr<std::shared_ptr<Job>> FindOrAdd(const std::string& owner, const std::string& key,
                                                 Work work);
  absl::Status MakeRoomFor(const std::string& owner);
  std::shared_ptr<Job> Next();
  void End(const std::shared_ptr<Job>& job, Result result);
  void Rearrange();

  const Options options_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::list<std::shared_ptr<Job>> jobs_;  // Oldest first.
  std::string last_owner_;
  std::map<std::string, Failure> failures_;
  bool is_draining_ = false;
  std::vector<std::unique_ptr<Thread>> threads_;
};

}  // namespace sotd::server
