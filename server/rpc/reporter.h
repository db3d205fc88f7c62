#pragma once

#include <chrono>
#include <filesystem>
#include <mutex>
#include <string>
#include <utility>

#include "server/rpc/gate.h"
#include "server/rpc/metrics.h"
#include "server/work/compilations.h"

namespace sotd::server {

// Gathers the state of the daemon's parts, for the Stats RPC and the metrics. The parts must
// outlive it. Safe to call from many threads.
class Reporter {
 public:
  Reporter(std::filesystem::path store_path, const Access& access, Tenants& tenants,
           const Gate& gate, Compilations& compilations)
      : store_path_(std::move(store_path)),
        access_(access),
        tenants_(tenants),
        gate_(gate),
        compilations_(compilations) {}

  // Once the ports are known.
  void SetAddresses(std::string tcp, std::string metrics);

  Snapshot TakeSnapshot();
  // Only what the caller may see.
  void Describe(const Gate::Caller& caller, v1::StatsReply& stats);

 private:
  using Clock = std::chrono::steady_clock;

  void DescribeDaemon(bool for_all_tenants, v1::StatsReply& stats);
  void DescribeTenant(Tenant& tenant, const cache::UsageByShelf& usage, v1::StatsReply& stats);

  const std::filesystem::path store_path_;
  const Access& access_;
  Tenants& tenants_;
  const Gate& gate_;
  Compilations& compilations_;
  const Clock::time_point started_ = Clock::now();
  std::mutex addresses_mutex_;
  std::string tcp_address_;
  std::string metrics_address_;
};

}  // namespace sotd::server
