#pragma once

#include <chrono>
#include <functional>
#include <mutex>
#include <string>

#include "server/compilations.h"
#include "server/gate.h"
#include "server/metrics.h"
#include "server/settings.h"
#include "server/translations.h"
#include "sotd/v1/service.grpc.pb.h"

namespace sotd::server {

// The RPCs of service.proto.
class Service final : public v1::Daemon::Service {
 public:
  using Clock = std::chrono::steady_clock;

  // `access` and `library` must outlive the service. The Stop RPC calls `stop`, which must not
  // block.
  Service(const Settings& settings, const Access& access, Library& library, Translator translator,
          std::function<void()> stop);

  // For Stats, once the ports are known.
  void SetAddresses(std::string tcp, std::string metrics);
  Snapshot TakeSnapshot();

  // How long nothing has been asked or been under way. For one thread.
  Clock::duration IdleTime();
  // Lets the calls and compilations that are under way finish, until `deadline`.
  void Drain(Clock::time_point deadline);

  grpc::Status Translate(
      grpc::ServerContext* context,
      grpc::ServerReaderWriter<v1::TranslateReply, v1::TranslateRequest>* stream) override;
  grpc::Status Compile(
      grpc::ServerContext* context,
      grpc::ServerReaderWriter<v1::CompileReply, v1::CompileRequest>* stream) override;
  grpc::Status Inspect(
      grpc::ServerContext* context,
      grpc::ServerReaderWriter<v1::Inspection, v1::CompileRequest>* stream) override;
  grpc::Status Stats(grpc::ServerContext* context, const v1::StatsRequest* request,
                     v1::StatsReply* reply) override;
  grpc::Status Stop(grpc::ServerContext* context, const v1::StopRequest* request,
                    v1::StopReply* reply) override;
  grpc::Status ListCache(grpc::ServerContext* context, const v1::ListCacheRequest* request,
                         grpc::ServerWriter<v1::CacheEntry>* writer) override;
  grpc::Status ImportCache(grpc::ServerContext* context, grpc::ServerReader<v1::CacheEntry>* reader,
                           v1::CacheReport* report) override;
  grpc::Status VerifyCache(grpc::ServerContext* context, const v1::VerifyCacheRequest* request,
                           v1::CacheReport* report) override;
  grpc::Status ClearCache(grpc::ServerContext* context, const v1::ClearCacheRequest* request,
                          v1::CacheReport* report) override;

 private:
  void DescribeDaemon(bool for_all_tenants, v1::StatsReply& stats);
  void DescribeTenant(Tenant& tenant, const cache::UsageByShelf& usage, v1::StatsReply& stats);

  const Settings settings_;
  const Access& access_;
  Library& library_;
  Gate gate_;
  Translations translations_;
  Compilations compilations_;
  const std::function<void()> stop_;
  const Clock::time_point started_ = Clock::now();
  Clock::time_point last_busy_ = started_;
  std::mutex addresses_mutex_;
  std::string tcp_address_;
  std::string metrics_address_;
};

}  // namespace sotd::server
