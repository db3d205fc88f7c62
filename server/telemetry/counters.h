#pragma once

// What the daemon has done since it started. All of it is safe to use from many threads, and none
// of it grows without bound.

#include <atomic>
#include <chrono>
#include <cstdint>
#include <initializer_list>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "sotd/v1/service.pb.h"

namespace sotd::server {

// Counts by name. When it is full, a new name takes the place of the rarest.
class Tally {
 public:
  Tally() = default;
  Tally(std::initializer_list<const char*> names);  // These start at zero.

  void Add(const std::string& name);
  // Returns the sum.
  uint64_t Describe(google::protobuf::Map<std::string, uint64_t>& counts) const;
  void Rank(uint64_t at_least, google::protobuf::RepeatedPtrField<v1::Ranked>& top) const;

 private:
  mutable std::mutex mutex_;
  std::map<std::string, uint64_t> counts_;
};

class Histogram {
 public:
  Histogram();

  void Add(std::chrono::duration<double> time);
  void Describe(v1::Histogram& histogram) const;

 private:
  mutable std::mutex mutex_;
  v1::Histogram histogram_;
};

// A worker hangs up between its misses, so it counts for some minutes after each call.
class RecentWorkers {
 public:
  void Add(const std::string& worker);
  uint64_t Count();

 private:
  using Clock = std::chrono::steady_clock;

  void Prune();

  std::mutex mutex_;
  std::map<size_t, Clock::time_point> last_seen_;
  Clock::time_point last_pruned_;
};

// Of one tenant.
struct Counters {
  struct Cache {
    std::atomic<uint64_t> hits;
    Tally misses;  // By cause.
  };

  // Why a cache missed.
  static constexpr const char* kAbsent = "absent";
  static constexpr const char* kGuards = "guards";
  static constexpr const char* kEvicted = "evicted";
  static constexpr const char* kUncompiled = "uncompiled";

  Cache frame{.misses = {kAbsent, kGuards, kEvicted}};
  Cache resume{.misses = {kAbsent}};
  Cache sir{.misses = {kAbsent, kUncompiled}};
  std::atomic<uint64_t> translations;
  std::atomic<uint64_t> compilations;
  std::atomic<uint64_t> failed_compilations;
  std::atomic<uint64_t> shared_translations;
  std::atomic<uint64_t> shared_compilations;
  std::atomic<uint64_t> saved_compile_micros;
  std::atomic<uint64_t> streams;
  Histogram translation_time;
  Histogram compilation_time;
  Histogram queue_time;
  RecentWorkers workers;
  Tally errors = {"INTERNAL"};  // By status code.
  Tally break_reasons;
  Tally breaks;
  Tally translated_functions;

  void Describe(v1::StatsReply& stats);
};

}  // namespace sotd::server
