#include "server/service.h"

#include <spdlog/spdlog.h>
#include <unistd.h>

#include <algorithm>
#include <thread>
#include <utility>

#include "base/status_macros.h"
#include "server/home.h"
#include "server/inspection.h"
#include "server/limits.h"
#include "server/logging.h"
#include "server/supervised_stream.h"

namespace sotd::server {

using Caller = Gate::Caller;

Service::Service(const Settings& settings, const Access& access, Library& library,
                 Translator translator, std::function<void()> stop)
    : settings_(settings),
      access_(access),
      library_(library),
      gate_(access, library, settings.max_streams),
      translations_(library, std::move(translator), settings.handover_after),
      compilations_({.name = settings.compiler, .time_limit = settings.compile_limit},
                    {.threads = settings.compile_jobs,
                     .capacity = kMaxQueuedCompilations,
                     .retry_after = settings.retry_after}),
      stop_(std::move(stop)) {}

void Service::SetAddresses(std::string tcp, std::string metrics) {
  const std::lock_guard lock(addresses_mutex_);
  tcp_address_ = std::move(tcp);
  metrics_address_ = std::move(metrics);
}

Snapshot Service::TakeSnapshot() {
  Snapshot snapshot;
  DescribeDaemon(/*for_all_tenants=*/true, snapshot.daemon);
  const cache::UsageByShelf usage = library_.store().Measure();
  for (Tenant* tenant : library_.Tenants()) {
    DescribeTenant(*tenant, usage, snapshot.tenants.emplace_back());
  }
  return snapshot;
}

Service::Clock::duration Service::IdleTime() {
  if (gate_.streams() > 0 || compilations_.queue().size() > 0) last_busy_ = Clock::now();
  return Clock::now() - std::max(last_busy_, gate_.last_active());
}

void Service::Drain(Clock::time_point deadline) {
  gate_.Close();
  compilations_.queue().Drain(deadline);
  while (gate_.streams() > 0 && Clock::now() < deadline) {
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
}

grpc::Status Service::Translate(
    grpc::ServerContext* context,
    grpc::ServerReaderWriter<v1::TranslateReply, v1::TranslateRequest>* stream) {
  return gate_.Handle(*context, {"Translate", Role::kWorker}, [&](const Caller& caller) {
    SupervisedStream peer(*context, *stream);
    return peer.Run([&] { return translations_.Serve(caller.tenant, peer); },
                    settings_.answer_limit);
  });
}

grpc::Status Service::Compile(
    grpc::ServerContext* context,
    grpc::ServerReaderWriter<v1::CompileReply, v1::CompileRequest>* stream) {
  return gate_.Handle(*context, {"Compile", Role::kWorker}, [&](const Caller& caller) {
    SupervisedStream peer(*context, *stream);
    return peer.Run([&] { return compilations_.Serve(caller.tenant, peer); },
                    settings_.answer_limit);
  });
}

grpc::Status Service::Inspect(
    grpc::ServerContext* context,
    grpc::ServerReaderWriter<v1::Inspection, v1::CompileRequest>* stream) {
  return gate_.Handle(*context, {"Inspect", Role::kWorker}, [&](const Caller& caller) {
    SupervisedStream peer(*context, *stream);
    const auto serve = [&]() -> absl::Status {
      ASSIGN_OR_RETURN(const v1::CompileRequest request, peer.Receive());
      ASSIGN_OR_RETURN(Catalog catalog, Catalog::For(request.client(), caller.tenant));
      ASSIGN_OR_RETURN(const sir::Graph graph, catalog.FindGraph(request.graph_digest()));
      ASSIGN_OR_RETURN(const v1::Inspection inspection, InspectGraph(graph, request.client()));
      return peer.Send(inspection);
    };
    return peer.Run(serve, settings_.answer_limit);
  });
}

grpc::Status Service::Stats(grpc::ServerContext* context, const v1::StatsRequest*,
                            v1::StatsReply* reply) {
  const Gate::Rule rule{.method = "Stats", .role = Role::kMonitor, .is_work = false};
  return gate_.Handle(*context, rule, [&](const Caller& caller) {
    DescribeDaemon(caller.spans_tenants, *reply);
    DescribeTenant(caller.tenant, library_.store().Measure(), *reply);
    return absl::OkStatus();
  });
}

grpc::Status Service::Stop(grpc::ServerContext* context, const v1::StopRequest*,
                           v1::StopReply* reply) {
  const Gate::Rule rule{
      .method = "Stop", .role = Role::kAdmin, .needs_all_tenants = true, .is_work = false};
  return gate_.Handle(*context, rule, [&](const Caller&) {
    reply->set_pid(getpid());
    stop_();
    return absl::OkStatus();
  });
}

grpc::Status Service::ListCache(grpc::ServerContext* context, const v1::ListCacheRequest* request,
                                grpc::ServerWriter<v1::CacheEntry>* writer) {
  const Role role = request->with_values() ? Role::kAdmin : Role::kMonitor;
  return gate_.Handle(*context, {"ListCache", role}, [&](const Caller& caller) {
    RETURN_IF_ERROR(library_.store().CheckFile());
    return caller.tenant.Export(request->with_values(), [&](const v1::CacheEntry& entry) {
      return writer->Write(entry) ? absl::OkStatus() : absl::CancelledError("the reader has left");
    });
  });
}

grpc::Status Service::ImportCache(grpc::ServerContext* context,
                                  grpc::ServerReader<v1::CacheEntry>* reader,
                                  v1::CacheReport* report) {
  return gate_.Handle(*context, {"ImportCache", Role::kAdmin}, [&](const Caller& caller) {
    for (v1::CacheEntry entry; reader->Read(&entry);) {
      if (caller.tenant.Import(std::exchange(entry, {}))) {
        report->set_entries(report->entries() + 1);
      } else {
        report->set_damaged(report->damaged() + 1);
      }
    }
    spdlog::info("imported {} entries, and refused {}", report->entries(), report->damaged());
    const std::string problem = library_.store().health().problem;
    return problem.empty() ? absl::OkStatus()
                           : absl::DataLossError("the import is kept in memory only: " + problem);
  });
}

grpc::Status Service::VerifyCache(grpc::ServerContext* context, const v1::VerifyCacheRequest*,
                                  v1::CacheReport* report) {
  const Gate::Rule rule{.method = "VerifyCache", .role = Role::kAdmin, .needs_all_tenants = true};
  return gate_.Handle(*context, rule, [&](const Caller&) -> absl::Status {
    RETURN_IF_ERROR(library_.store().CheckFile());
    ASSIGN_OR_RETURN(const cache::Store::Verdict verdict, library_.store().Verify());
    report->set_entries(verdict.sound);
    report->set_damaged(verdict.damaged);
    return absl::OkStatus();
  });
}

grpc::Status Service::ClearCache(grpc::ServerContext* context, const v1::ClearCacheRequest*,
                                 v1::CacheReport* report) {
  const Gate::Rule rule{"ClearCache", Role::kAdmin};
  return gate_.Handle(*context, rule, [&](const Caller& caller) -> absl::Status {
    ASSIGN_OR_RETURN(const uint64_t entries,
                     library_.Clear(caller.spans_tenants ? nullptr : &caller.tenant));
    spdlog::info("removed {} entries", entries);
    report->set_entries(entries);
    return library_.store().CheckFile();
  });
}

void Service::DescribeDaemon(bool for_all_tenants, v1::StatsReply& stats) {
  stats.set_pid(getpid());
  stats.set_version(SOTD_VERSION);
  stats.set_build(library_.build());
  stats.set_uptime_seconds((Clock::now() - started_) / std::chrono::seconds(1));
  const cache::Store::Health store = library_.store().health();
  stats.set_store(StorePath(settings_.home));
  stats.set_store_problem(store.problem);
  const absl::StatusOr<std::string> compiler = compilations_.toolchain().Find();
  stats.set_compiler(compiler.value_or(""));
  stats.set_compiler_problem(Printable(std::string(compiler.status().message())));
  if (!for_all_tenants) return;

  stats.set_damaged_entries(store.damaged);
  for (const Tenant* tenant : library_.Tenants()) stats.add_tenants(tenant->name());
  gate_.denials().Describe(*stats.mutable_denials());
  stats.set_access_problem(Printable(access_.problem()));
  if (library_.remote() != nullptr) {
    const cache::Remote::Health health = library_.remote()->health();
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

void Service::DescribeTenant(Tenant& tenant, const cache::UsageByShelf& usage,
                             v1::StatsReply& stats) {
  tenant.Describe(usage, stats);
  stats.set_pending_compilations(compilations_.queue().size(tenant.JobKey("")));
}

}  // namespace sotd::server
