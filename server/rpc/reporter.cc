#include "server/rpc/reporter.h"

#include <unistd.h>

#include <utility>

#include "base/printable.h"

namespace sotd::server {

void Reporter::SetAddresses(std::string tcp, std::string metrics) {
  const std::lock_guard lock(addresses_mutex_);
  tcp_address_ = std::move(tcp);
  metrics_address_ = std::move(metrics);
}

Snapshot Reporter::TakeSnapshot() {
  Snapshot snapshot;
  DescribeDaemon(/*for_all_tenants=*/true, snapshot.daemon);
  const cache::UsageByShelf usage = tenants_.store().Measure();
  for (Tenant* tenant : tenants_.All()) {
    DescribeTenant(*tenant, usage, snapshot.tenants.emplace_back());
  }
  return snapshot;
}

void Reporter::Describe(const Gate::Caller& caller, v1::StatsReply& stats) {
  DescribeDaemon(caller.spans_tenants, stats);
  DescribeTenant(caller.tenant, tenants_.store().Measure(), stats);
}

void Reporter::DescribeDaemon(bool for_all_tenants, v1::StatsReply& stats) {
  stats.set_pid(getpid());
  stats.set_version(SOTD_VERSION);
  stats.set_build(tenants_.build());
  stats.set_uptime_seconds((Clock::now() - started_) / std::chrono::seconds(1));
  const cache::Store::Health store = tenants_.store().health();
  stats.set_store(store_path_);
  stats.set_store_problem(store.problem);
  const absl::StatusOr<std::string> compiler = compilations_.toolchain().Find();
  stats.set_compiler(compiler.value_or(""));
  stats.set_compiler_problem(Printable(std::string(compiler.status().message())));
  if (!for_all_tenants) return;

  stats.set_damaged_entries(store.damaged);
  for (const Tenant* tenant : tenants_.All()) stats.add_tenants(tenant->name());
  gate_.denials().Describe(*stats.mutable_denials());
  stats.set_access_problem(Printable(access_.problem()));
  if (tenants_.remote() != nullptr) {
    const cache::Remote::Health health = tenants_.remote()->health();
    v1::StatsReply::Remote& remote = *stats.mutable_remote();
    remote.set_address(health.address);
    remote.set_problem(Printable(health.problem));
    remote.set_hits(health.hits);
    remote.set_misses(health.misses);
    remote.set_rejected(health.rejected);
    remote.set_errors(health.errors);
  }
  const std::lock_guard lock(addresses_mutex_);
  stats.set_tcp_address(tcp_address_);
  stats.set_metrics_address(metrics_address_);
}

void Reporter::DescribeTenant(Tenant& tenant, const cache::UsageByShelf& usage,
                              v1::StatsReply& stats) {
  tenant.Describe(usage, stats);
  stats.set_pending_compilations(compilations_.queue().size(tenant.JobKey("")));
}

}  // namespace sotd::server
