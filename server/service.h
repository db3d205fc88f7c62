#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <string>

#include "server/catalog.h"
#include "server/compilations.h"
#include "server/settings.h"
#include "server/translations.h"
#include "sotd/v1/service.grpc.pb.h"

namespace sotd::server {

// The RPCs of service.proto. Whoever can reach the socket is the daemon's administrator.
class Service final : public v1::Daemon::Service {
 public:
  using Clock = std::chrono::steady_clock;

  // `library` must outlive the service. `stop` is called by the Stop RPC, and must not block.
  Service(const Settings& settings, Library& library, Translator translator,
          std::function<void()> stop);

  // How long nothing has been asked or been under way.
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
  // Admits a call, runs it, and logs and converts its status.
  grpc::Status Handle(const char* method, const std::function<absl::Status()>& body);

  const Settings settings_;
  Library& library_;
  Translations translations_;
  Compilations compilations_;
  const std::function<void()> stop_;
  const Clock::time_point started_ = Clock::now();
  std::atomic<Clock::time_point> last_active_ = started_;
  std::atomic<uint32_t> streams_ = 0;
};

}  // namespace sotd::server
