#pragma once

#include <atomic>
#include <cstdint>

namespace sotd::server {

// What the daemon has done since it started.
struct Counters {
  struct Cache {
    std::atomic<uint64_t> hits;
    std::atomic<uint64_t> misses;

    void Count(bool hit) { ++(hit ? hits : misses); }
  };

  Cache frame;
  Cache resume;
  Cache sir;
  std::atomic<uint64_t> translations;
  std::atomic<uint64_t> compilations;
  std::atomic<uint64_t> failed_compilations;
  std::atomic<uint64_t> refusals;
};

}  // namespace sotd::server
