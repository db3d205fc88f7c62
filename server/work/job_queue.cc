#include "server/work/job_queue.h"

#include <algorithm>
#include <tuple>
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
  ASSIGN_OR_RETURN(const std::shared_ptr<Job> job, FindOrAdd(owner, key, std::move(work)));
  ++job->tickets;
  Rearrange();
  return Ticket(&job->result, [this, job](const void*) {
    const std::lock_guard lock(mutex_);
    --job->tickets;
    Rearrange();
  });
}

void JobQueue::SubmitSpare(const std::string& owner, const std::string& key, Work work) {
  const std::lock_guard lock(mutex_);
  if (FindOrAdd(owner, key, std::move(work)).ok()) Rearrange();
}

void JobQueue::Charge(const std::string& key, double seconds) {
  const std::lock_guard lock(mutex_);
  if (const std::shared_ptr<Job> job = Find(key)) {
    job->charge += seconds;
    job->is_superseded = false;
    Rearrange();
  }
}

void JobQueue::Supersede(const std::string& key) {
  const std::lock_guard lock(mutex_);
  if (const std::shared_ptr<Job> job = Find(key)) {
    job->is_superseded = true;
    Rearrange();
  }
}

void JobQueue::Drain(Clock::time_point deadline) {
  std::unique_lock lock(mutex_);
  is_draining_ = true;
  while (const std::shared_ptr<Job> job = Next()) End(job, Stopping());
  changed_.notify_all();
  changed_.wait_until(lock, deadline, [&] { return jobs_.empty(); });
  for (const std::shared_ptr<Job>& job : jobs_) job->run.request_stop();
}

size_t JobQueue::size(std::string_view prefix) {
  const std::lock_guard lock(mutex_);
  return std::ranges::count_if(jobs_, [&](auto& job) { return job->key.starts_with(prefix); });
}

size_t JobQueue::running() {
  const std::lock_guard lock(mutex_);
  return std::ranges::count_if(jobs_, [](auto& job) { return job->is_running(); });
}

void JobQueue::Run() {
  std::unique_lock lock(mutex_);
  while (true) {
    changed_.wait(lock, [&] { return is_draining_ || Next() != nullptr; });
    if (is_draining_) return;
    const std::shared_ptr<Job> job = Next();
    last_owner_ = job->owner;
    job->run = std::stop_source();
    const std::stop_token stop = job->run.get_token();
    lock.unlock();
    Result result = CatchExceptions([&] { return job->work(stop); });
    lock.lock();
    job->run = std::stop_source(std::nostopstate);
    const bool gave_way = !result.ok() && stop.stop_requested() && !is_draining_;
    // What is missing now may be there in a moment.
    if (!result.ok() && !gave_way && !absl::IsNotFound(result.status()))
      failures_[job->key] = {result.status(), Clock::now() + options_.retry_after};
    if (!gave_way) End(job, std::move(result));
    Rearrange();
  }
}

std::shared_ptr<JobQueue::Job> JobQueue::Find(const std::string& key) {
  const auto found = std::ranges::find(jobs_, key, &Job::key);
  return found == jobs_.end() ? nullptr : *found;
}

absl::StatusOr<std::shared_ptr<JobQueue::Job>> JobQueue::FindOrAdd(const std::string& owner,
                                                                   const std::string& key,
                                                                   Work work) {
  if (is_draining_) return Stopping();
  std::erase_if(failures_, [](const auto& item) { return item.second.expiry <= Clock::now(); });
  if (const auto it = failures_.find(key); it != failures_.end()) return it->second.status;
  if (std::shared_ptr<Job> job = Find(key)) {
    job->is_superseded = false;
    return job;
  }
  RETURN_IF_ERROR(MakeRoomFor(owner));
  if (threads_.size() <= jobs_.size() && std::ssize(threads_) < options_.threads) {
    ASSIGN_OR_RETURN(std::unique_ptr<Thread> thread, Thread::Start([this] { Run(); }));
    threads_.push_back(std::move(thread));
  }
  return jobs_.emplace_back(std::make_shared<Job>(Job{owner, key, std::move(work)}));
}

absl::Status JobQueue::MakeRoomFor(const std::string& owner) {
  size_t waiting = 0;
  std::shared_ptr<Job> unwanted;
  for (const std::shared_ptr<Job>& job : jobs_) {
    if (job->owner != owner || job->is_running()) continue;
    ++waiting;
    if (unwanted == nullptr && job->tickets == 0) unwanted = job;
  }
  if (waiting < options_.capacity) return absl::OkStatus();
  if (unwanted == nullptr) {
    return absl::AbortedError(
        absl::StrFormat("the daemon is busy: %d compilations are waiting", options_.capacity));
  }
  jobs_.remove(unwanted);
  return absl::OkStatus();
}

// Null if none is waiting.
std::shared_ptr<JobQueue::Job> JobQueue::Next() {
  const auto rank = [&](const Job& job) {
    return std::tuple(job.is_spare(), job.owner <= last_owner_, std::string_view(job.owner),
                      -job.charge);
  };
  std::shared_ptr<Job> next;
  for (const std::shared_ptr<Job>& job : jobs_) {
    if (!job->is_running() && (next == nullptr || rank(*job) < rank(*next))) next = job;
  }
  return next;
}

void JobQueue::End(const std::shared_ptr<Job>& job, Result result) {
  job->promise.set_value(std::move(result));
  jobs_.remove(job);
}

// Drops what nobody will need, and frees a thread for each job that somebody waits for.
void JobQueue::Rearrange() {
  const auto is_needless = [](const std::shared_ptr<Job>& job) {
    return job->is_superseded && job->tickets == 0;
  };
  jobs_.remove_if([&](const auto& job) { return is_needless(job) && !job->is_running(); });
  int lacking = -options_.threads;
  for (const std::shared_ptr<Job>& job : jobs_) {
    if (is_needless(job)) job->run.request_stop();
    lacking += (job->is_running() ? !job->run.stop_requested() : !job->is_spare()) ? 1 : 0;
  }
  for (const std::shared_ptr<Job>& job : jobs_) {
    if (lacking > 0 && job->is_spare() && job->run.request_stop()) --lacking;
  }
  changed_.notify_all();
}

}  // namespace sotd::server
