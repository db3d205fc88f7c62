#include "server/work/job_queue.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_format.h"
#include "base/errors.h"
#include "base/status_macros.h"

namespace sotd::server {
namespace {

absl::Status Stopping() { return absl::UnavailableError("the daemon is stopping"); }

}  // namespace

JobQueue::~JobQueue() {
  Drain(Clock::now());
  threads_.clear();
}

absl::StatusOr<JobQueue::Ticket> JobQueue::Submit(const std::string& owner, const std::string& key,
                                                  Work work) {
  const std::lock_guard lock(mutex_);
  if (is_draining_) return Stopping();
  Prune();
  if (const auto it = failures_.find(key); it != failures_.end()) return it->second.status;
  if (Ticket job = jobs_[key].lock()) return job;
  if (waiting_.contains(owner) && waiting_[owner].size() >= options_.capacity) {
    return absl::AbortedError(
        absl::StrFormat("the daemon is busy: %d compilations are waiting", options_.capacity));
  }
  if (threads_.size() < jobs_.size() && std::ssize(threads_) < options_.threads) {
    ASSIGN_OR_RETURN(std::unique_ptr<Thread> thread, Thread::Start([this] { Run(); }));
    threads_.push_back(std::move(thread));
  }
  auto job = std::make_shared<Job>();
  job->key = key;
  job->work = std::move(work);
  jobs_[key] = job;
  waiting_[owner].push_back(job);
  changed_.notify_all();
  return job;
}

void JobQueue::Drain(Clock::time_point deadline) {
  std::unique_lock lock(mutex_);
  is_draining_ = true;
  while (!waiting_.empty()) {
    if (const std::shared_ptr<Job> job = TakeNext()) job->promise.set_value(Stopping());
  }
  changed_.notify_all();
  changed_.wait_until(lock, deadline, [&] { return running_ == 0; });
  stop_.request_stop();
}

size_t JobQueue::size(std::string_view prefix) {
  const std::lock_guard lock(mutex_);
  Prune();
  return std::ranges::count_if(jobs_, [&](auto& job) { return job.first.starts_with(prefix); });
}

void JobQueue::Run() {
  std::unique_lock lock(mutex_);
  while (true) {
    changed_.wait(lock, [&] { return is_draining_ || !waiting_.empty(); });
    if (is_draining_) return;
    const std::shared_ptr<Job> job = TakeNext();
    if (job == nullptr) continue;

    ++running_;
    lock.unlock();
    Result result = CatchExceptions([&] { return job->work(stop_.get_token()); });
    lock.lock();
    --running_;
    // What is missing now may be there in a moment.
    if (!result.ok() && !absl::IsNotFound(result.status())) {
      failures_[job->key] = {result.status(), Clock::now() + options_.retry_after};
    }
    jobs_.erase(job->key);
    job->promise.set_value(std::move(result));
    changed_.notify_all();
  }
}

// Null if that job has been cancelled.
std::shared_ptr<JobQueue::Job> JobQueue::TakeNext() {
  auto line = waiting_.upper_bound(last_owner_);
  if (line == waiting_.end()) line = waiting_.begin();
  last_owner_ = line->first;
  std::shared_ptr<Job> job = line->second.front().lock();
  line->second.pop_front();
  if (line->second.empty()) waiting_.erase(line);
  return job;
}

void JobQueue::Prune() {
  const Clock::time_point now = Clock::now();
  std::erase_if(failures_, [&](const auto& item) { return item.second.expiry <= now; });
  std::erase_if(jobs_, [](const auto& item) { return item.second.expired(); });
  for (auto& [owner, line] : waiting_)
    std::erase_if(line, [](const std::weak_ptr<Job>& job) { return job.expired(); });
  std::erase_if(waiting_, [](const auto& item) { return item.second.empty(); });
}

}  // namespace sotd::server
