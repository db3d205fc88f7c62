#pragma once

#include <chrono>
#include <condition_variable>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "cache/remote.h"

namespace sotd::cache {

// Lets one thread at a time do the work for a key, while the others wait for its result to appear
// in the cache. Safe to call from many threads. It must outlive its leases.
class Flights {
 public:
  using Clock = std::chrono::steady_clock;

  // The right to work on a key. It ends with this object, or when a waiter takes it over.
  class Lease {
   public:
    Lease(const Lease&) = delete;
    Lease& operator=(const Lease&) = delete;
    ~Lease();

    // Says whether the holder is waiting for something that may never come.
    void SetBlocked(bool blocked);
    // Tries to make the right hold on the other replicas too. False while one of them has it.
    bool Extend();

   private:
    friend class Flights;
    Lease(Flights& flights, std::string key) : flights_(flights), key_(std::move(key)) {}

    bool HasStalled() const;  // Needs the mutex.

    Flights& flights_;
    const std::string key_;
    std::optional<Clock::time_point> blocked_since_;
    std::unique_ptr<Remote::Lease> extension_;
  };

  // A holder that has been blocked for `patience` loses its lease to the next who asks.
  // `remote` may be null.
  explicit Flights(Clock::duration patience, Remote* remote = nullptr)
      : patience_(patience), remote_(remote) {}

  // Returns the lease if it can be had now. Otherwise returns null, once the holder is done or
  // `longest_wait` has passed: the caller then looks in the cache, and asks again.
  std::unique_ptr<Lease> Lead(const std::string& key, Clock::duration longest_wait);

 private:
  const Clock::duration patience_;
  Remote* const remote_;
  std::mutex mutex_;
  std::condition_variable ended_;
  std::map<std::string, Lease*> leaders_;
};

}  // namespace sotd::cache
