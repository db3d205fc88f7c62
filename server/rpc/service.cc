#include "server/rpc/service.h"

#include <spdlog/spdlog.h>
#include <unistd.h>

#include <algorithm>
#include <thread>
#include <utility>

#include "base/status_macros.h"
#include "server/host/home.h"
#include "server/limits.h"
#include "server/rpc/supervised_stream.h"
#include "server/work/inspection.h"

namespace sotd::server {

using Caller = Gate::Caller;

Service::Service(const Settings& settings, const Access& access, Tenants& tenants,
                 Translator translator, std::function<void()> stop)
    : settings_(settings),
      tenants_(tenants),
      gate_(access, tenants, settings.max_streams),
      translations_(tenants, std::move(translator), settings.handover_after,
                    std::bind_front(&Compilations::Anticipate, &compilations_)),
      compilations_({.name = settings.compiler,
                     .time_limit = settings.compile_limit,
                     .memory_mb = settings.compile_memory_mb},
                    {.threads = settings.compile_jobs,
                     .capacity = kMaxQueuedCompilations,
                     .retry_after = settings.retry_after},
                    settings.compile_cores),
      reporter_(StorePath(settings.home), access, tenants, gate_, compilations_),
      stop_(std::move(stop)) {}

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

grpc::Status Service::Hasten(grpc::ServerContext* context, const v1::HastenRequest* request,
                             v1::HastenReply*) {
  return gate_.Handle(*context, {"Hasten", Role::kWorker}, [&](const Caller& caller) {
    return compilations_.Hasten(caller.tenant, *request);
  });
}

grpc::Status Service::Inspect(
    grpc::ServerContext* context,
    grpc::ServerReaderWriter<v1::Inspection, v1::CompileRequest>* stream) {
  return gate_.Handle(*context, {"Inspect", Role::kWorker}, [&](const Caller& caller) {
    SupervisedStream peer(*context, *stream);
    return peer.Run([&] { return ServeInspection(caller.tenant, peer); }, settings_.answer_limit);
  });
}

grpc::Status Service::Stats(grpc::ServerContext* context, const v1::StatsRequest*,
                            v1::StatsReply* reply) {
  const Gate::Rule rule{.method = "Stats", .role = Role::kMonitor, .is_work = false};
  return gate_.Handle(*context, rule, [&](const Caller& caller) {
    reporter_.Describe(caller, *reply);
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
    RETURN_IF_ERROR(tenants_.store().CheckFile());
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
    const std::string problem = tenants_.store().health().problem;
    return problem.empty() ? absl::OkStatus()
                           : absl::DataLossError("the import is kept in memory only: " + problem);
  });
}

grpc::Status Service::VerifyCache(grpc::ServerContext* context, const v1::VerifyCacheRequest*,
                                  v1::CacheReport* report) {
  const Gate::Rule rule{.method = "VerifyCache", .role = Role::kAdmin, .needs_all_tenants = true};
  return gate_.Handle(*context, rule, [&](const Caller&) -> absl::Status {
    RETURN_IF_ERROR(tenants_.store().CheckFile());
    ASSIGN_OR_RETURN(const cache::Store::Verdict verdict, tenants_.store().Verify());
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
                     tenants_.Clear(caller.spans_tenants ? nullptr : &caller.tenant));
    spdlog::info("removed {} entries", entries);
    report->set_entries(entries);
    return tenants_.store().CheckFile();
  });
}

}  // namespace sotd::server
