#pragma once

#include <chrono>
#include <functional>

#include "server/config/settings.h"
#include "server/rpc/gate.h"
#include "server/rpc/reporter.h"
#include "server/work/compilations.h"
#include "server/work/translations.h"
#include "sotd/v1/service.grpc.pb.h"

namespace sotd::server {

// The RPCs of service.proto.
class Service final : public v1::Daemon::Service {
 public:
  using Clock = std::chrono::steady_clock;

  // `access` and `tenants` must outlive the service. The Stop RPC calls `stop`, which must not
  // block.
  Service(const Settings& settings, const Access& access, Tenants& tenants, Translator translator,
          std::function<void()> stop);

  Reporter& reporter() { return reporter_; }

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
  grpc::Status Hasten(grpc::ServerContext* context, const v1::HastenRequest* request,
                      v1::HastenReply* reply) override;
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
  const Settings settings_;
  Tenants& tenants_;
  Gate gate_;
  Translations translations_;
  Compilations compilations_;
  Reporter reporter_;
  const std::function<void()> stop_;
  Clock::time_point last_busy_ = Clock::now();
};

}  // namespace sotd::server
