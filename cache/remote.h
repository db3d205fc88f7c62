#pragma once

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <thread>

#include "cache/entry.h"
#include "cache/redis.h"
#include "cache/seal.h"

namespace sotd::cache {

// What replicas share through Redis or Valkey: sealed entries, and leases.
//
// While the server is down or slow, every call returns at once, as if nothing were shared, and
// only a thread of this object's tries it again. Safe to call from many threads. It must outlive
// its leases.
class Remote {
 public:
  struct Options {
    Redis::Options server;
    std::string secret;
    std::chrono::milliseconds lease_time{5000};  // How long the leases of a dead replica last.
  };

  struct Health {
    std::string address;
    std::string problem;  // Why nothing new is shared.
    uint64_t hits = 0;
    uint64_t misses = 0;
    uint64_t rejected = 0;  // Entries that no replica had sealed.
    uint64_t errors = 0;
  };

  // The right to work on a key. It is renewed until it ends, or its holder has stalled.
  class Lease {
   public:
    Lease(const Lease&) = delete;
    Lease& operator=(const Lease&) = delete;
    ~Lease();

   private:
    friend class Remote;
    Lease(Remote& remote, std::string name, std::string token, std::function<bool()> has_stalled);

    Remote& remote_;
    const std::string name_;
    const std::string token_;
    const std::function<bool()> has_stalled_;
  };

  explicit Remote(Options options);

  std::optional<std::string> Find(const Key& key);
  void Put(const Key& key, std::string_view value);
  // Removes the entries of one owner, or of all.
  absl::Status Clear(const std::optional<std::string>& owner);

  // Null while another holds the lease. `has_stalled` is called on another thread.
  std::unique_ptr<Lease> Lead(const std::string& key, std::function<bool()> has_stalled);

  Health health() const;

 private:
  std::string PrefixOf(const std::optional<std::string>& owner) const;
  std::string NameOf(const Key& key) const;
  absl::StatusOr<Redis::Reply> Run(const std::vector<std::string_view>& command);
  // Zero ends the lease.
  void SetLeaseTime(const std::string& name, const std::string& token,
                    std::chrono::milliseconds time);
  void Count(uint64_t Health::*counter);
  void SetProblem(const absl::Status& status);

  void Keep(const std::stop_token& stop);
  void Probe();
  void RenewLeases();

  const Options options_;
  const Seal seal_;
  const std::string space_;  // Starts each name. Daemons with another secret have another.
  const std::string replica_;

  std::timed_mutex connection_mutex_;
  std::unique_ptr<Redis> connection_;  // Null while the server is down or slow.

  mutable std::mutex mutex_;
  Health health_;
  std::set<const Lease*> leases_;
  uint64_t lease_count_ = 0;

  std::jthread keeper_;
};

}  // namespace sotd::cache
