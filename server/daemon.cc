#include "server/daemon.h"

#include <fcntl.h>
#include <grpcpp/health_check_service_interface.h>
#include <spdlog/spdlog.h>

#include <csignal>

#include "base/errors.h"
#include "base/status_macros.h"
#include "server/host/build_id.h"
#include "server/host/home.h"
#include "server/host/process.h"
#include "server/host/socket_claim.h"
#include "server/rpc/listeners.h"
#include "server/rpc/tls.h"
#include "server/telemetry/logging.h"

namespace sotd::server {
namespace {

// Tenants are known from the start, so that their metrics are seen to rise from zero.
absl::Status ReloadAccess(Access& access, Tenants& tenants) {
  RETURN_IF_ERROR(access.Reload());
  for (const std::string& name : access.TenantNames()) tenants.Named(name).IgnoreError();
  return absl::OkStatus();
}

const char* AwaitEnd(const Settings& settings, Service& service, Access& access, Tenants& tenants,
                     const SocketClaim& claim) {
  constexpr std::chrono::seconds kRound(1);
  while (!AwaitStopSignal(kRound)) {
    tenants.store().Flush();
    // An idle daemon frees nothing more.
    if (service.IdleTime() < 3 * kRound) ReleaseFreeMemory();
    const std::string known_problem = access.problem();
    if (!ReloadAccess(access, tenants).ok() && access.problem() != known_problem) {
      spdlog::error("the last good access file stays in force: {}", access.problem());
    }
    if (!claim.IsPublished()) return "its socket is gone";
    if (service.IdleTime() >= settings.idle_exit) return "it is idle";
  }
  return "it was asked to";
}

}  // namespace

absl::Status RunDaemon(const Settings& settings) {
  PrepareProcess();
  if (settings.tls.has_value()) RETURN_IF_ERROR(CheckTlsFiles(*settings.tls));
  RETURN_IF_ERROR(PrepareHome(settings.home));
  Descriptor parent;
  if (settings.detach) {
    ASSIGN_OR_RETURN(parent, Detach());
  }
  absl::StatusOr<SocketClaim> claim = SocketClaim::Acquire(settings.socket);
  if (absl::IsAlreadyExists(claim.status()) && settings.detach && settings.tcp_address.empty()) {
    ReportSuccess(parent);  // Another worker's launch has won the race.
    return absl::OkStatus();
  }
  RETURN_IF_ERROR(claim.status());
  claim->Describe(settings.starter);
  const std::filesystem::path log = StartLogging(settings);

  Tenants tenants({.file = UsableStorePath(settings.home),
                   .memory_bytes = settings.memory_bytes,
                   .disk_bytes = settings.disk_bytes},
                  BuildId(), settings.remote);
  Access access(settings.access_file);
  RETURN_IF_ERROR(WithSource("--access_file", ReloadAccess(access, tenants)));
  Service service(settings, access, tenants, Translate, [] { kill(getpid(), SIGTERM); });
  ASSIGN_OR_RETURN(const Listeners listeners,
                   Listeners::Start(settings, claim->BindAddress(), access, service));
  RETURN_IF_ERROR(claim->Publish());
  spdlog::info("process {} (sotd {}, build {:.16}) listens at unix:{}", getpid(), SOTD_VERSION,
               tenants.build(), settings.socket.string());
  if (settings.detach) {
    const Descriptor file(open(log.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC));
    dup2(file.ok() ? file.get() : STDOUT_FILENO, STDERR_FILENO);
    ReportSuccess(parent);
  }

  spdlog::info("the daemon stops, since {}", AwaitEnd(settings, service, access, tenants, *claim));
  claim->Release();
  listeners.rpcs->GetHealthCheckService()->Shutdown();
  // The compiler's passes cannot be interrupted. If they outlast the drain, the alarm ends them.
  alarm(static_cast<unsigned>(settings.drain_limit / std::chrono::seconds(1)) + 5);
  service.Drain(Service::Clock::now() + settings.drain_limit);
  // Only the last replies remain to be sent.
  listeners.rpcs->Shutdown(std::chrono::system_clock::now() + std::chrono::milliseconds(200));
  return absl::OkStatus();
}

}  // namespace sotd::server
