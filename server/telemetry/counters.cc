#include "server/telemetry/counters.h"

#include <algorithm>
#include <functional>
#include <utility>

namespace sotd::server {
namespace {

constexpr size_t kTalliedNames = 1024;
constexpr size_t kRankedNames = 10;
constexpr size_t kRememberedWorkers = 100'000;
constexpr std::chrono::minutes kWorkerMemory(5);

using NameCount = std::pair<std::string, uint64_t>;

}  // namespace

Tally::Tally(std::initializer_list<const char*> names) {
  for (const char* name : names) counts_[name] = 0;
}

void Tally::Add(const std::string& name) {
  const std::lock_guard lock(mutex_);
  if (counts_.size() == kTalliedNames && !counts_.contains(name)) {
    counts_.erase(std::ranges::min_element(counts_, {}, [](auto& item) { return item.second; }));
  }
  ++counts_[name];
}

uint64_t Tally::Describe(google::protobuf::Map<std::string, uint64_t>& counts) const {
  const std::lock_guard lock(mutex_);
  uint64_t sum = 0;
  for (const auto& [name, count] : counts_) sum += counts[name] = count;
  return sum;
}

void Tally::Rank(uint64_t at_least, google::protobuf::RepeatedPtrField<v1::Ranked>& top) const {
  std::unique_lock lock(mutex_);
  std::vector<NameCount> items(counts_.begin(), counts_.end());
  lock.unlock();
  std::ranges::stable_sort(items, std::greater(), &NameCount::second);
  items.resize(std::min(items.size(), kRankedNames));
  for (const auto& [name, count] : items) {
    if (count < at_least) break;
    v1::Ranked& ranked = *top.Add();
    ranked.set_name(name);
    ranked.set_count(count);
  }
}

Histogram::Histogram() {
  for (const double bound : {0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0,
                             10.0, 25.0, 60.0, 120.0, 300.0}) {
    histogram_.add_bounds(bound);
  }
  histogram_.mutable_counts()->Resize(histogram_.bounds_size() + 1, 0);
}

void Histogram::Add(std::chrono::duration<double> time) {
  const std::lock_guard lock(mutex_);
  const auto& bounds = histogram_.bounds();
  const auto bucket = std::lower_bound(bounds.begin(), bounds.end(), time.count()) - bounds.begin();
  ++(*histogram_.mutable_counts())[bucket];
  histogram_.set_count(histogram_.count() + 1);
  histogram_.set_sum(histogram_.sum() + time.count());
}

void Histogram::Describe(v1::Histogram& histogram) const {
  const std::lock_guard lock(mutex_);
  histogram = histogram_;
}

void RecentWorkers::Add(const std::string& worker) {
  const std::lock_guard lock(mutex_);
  Prune();
  const size_t id = std::hash<std::string>()(worker);
  if (last_seen_.size() < kRememberedWorkers || last_seen_.contains(id)) {
    last_seen_[id] = Clock::now();
  }
}

uint64_t RecentWorkers::Count() {
  const std::lock_guard lock(mutex_);
  Prune();
  return last_seen_.size();
}

void RecentWorkers::Prune() {
  const Clock::time_point now = Clock::now();
  if (now - last_pruned_ < std::chrono::seconds(1)) return;
  last_pruned_ = now;
  std::erase_if(last_seen_, [&](const auto& item) { return now - item.second > kWorkerMemory; });
}

void Counters::Describe(v1::StatsReply& stats) {
  for (const auto& [name, cache] :
       {std::pair{"frame", &frame}, {"resume", &resume}, {"sir", &sir}}) {
    v1::StatsReply::Cache& counts = (*stats.mutable_caches())[name];
    counts.set_hits(cache->hits);
    counts.set_misses(cache->misses.Describe(*counts.mutable_miss_causes()));
  }
  stats.set_translations(translations);
  stats.set_compilations(compilations);
  stats.set_failed_compilations(failed_compilations);
  stats.set_shared_translations(shared_translations);
  stats.set_shared_compilations(shared_compilations);
  stats.set_saved_compile_seconds(static_cast<double>(saved_compile_micros) / 1e6);
  stats.set_streams(streams);
  stats.set_workers(workers.Count());
  stats.set_refusals(errors.Describe(*stats.mutable_errors()));
  translation_time.Describe(*stats.mutable_translation_seconds());
  compilation_time.Describe(*stats.mutable_compilation_seconds());
  queue_time.Describe(*stats.mutable_queue_seconds());
  break_reasons.Describe(*stats.mutable_break_reasons());
  breaks.Rank(1, *stats.mutable_top_breaks());
  translated_functions.Rank(2, *stats.mutable_top_retranslated());
}

}  // namespace sotd::server
