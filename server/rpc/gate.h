#pragma once

#include <grpcpp/server_context.h>

#include <atomic>
#include <chrono>
#include <functional>
#include <string>

#include "server/rpc/access.h"
#include "server/storage/tenants.h"

namespace sotd::server {

// What every RPC goes through: access, the limit on streams, a request id, the log and the
// counters. Safe to call from many threads.
class Gate {
 public:
  using Clock = std::chrono::steady_clock;

  struct Rule {
    const char* method;
    Role role;  // The use of kAdmin is logged.
    bool needs_all_tenants = false;
    bool is_work = true;  // Other calls are let in even if the daemon is busy or stopping.
  };

  struct Caller {
    Tenant& tenant;
    bool spans_tenants;  // It may see all, and has not named one.
  };

  // `access` and `tenants` must outlive the gate.
  Gate(const Access& access, Tenants& tenants, uint32_t max_streams)
      : access_(access), tenants_(tenants), max_streams_(max_streams) {}

  grpc::Status Handle(grpc::ServerContext& context, const Rule& rule,
                      const std::function<absl::Status(const Caller&)>& body);
  // Sends later work away, to another daemon.
  void Close() { is_closed_ = true; }

  uint32_t streams() const { return streams_; }
  Clock::time_point last_active() const { return last_active_; }
  const Tally& denials() const { return denials_; }

 private:
  absl::StatusOr<Caller> Admit(const grpc::ServerContext& context, const Rule& rule);
  absl::Status Work(Counters& counters, const std::function<absl::Status()>& body);

  const Access& access_;
  Tenants& tenants_;
  const uint32_t max_streams_;
  Tally denials_ = {"UNAUTHENTICATED", "PERMISSION_DENIED"};
  std::atomic<bool> is_closed_ = false;
  std::atomic<uint32_t> streams_ = 0;
  std::atomic<Clock::time_point> last_active_ = Clock::now();
};

}  // namespace sotd::server
