#include "server/daemon.h"

#include <fcntl.h>
#include <grpcpp/health_check_service_interface.h>
#include <malloc.h>
#include <spdlog/spdlog.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <array>
#include <csignal>
#include <cstring>
#include <tuple>

#include "absl/strings/str_cat.h"
#include "absl/synchronization/mutex.h"
#include "base/status_macros.h"
#include "server/home.h"
#include "server/listeners.h"
#include "server/logging.h"
#include "server/text_file.h"
#include "server/tls.h"

namespace sotd::server {
namespace {

sigset_t StopSignals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGTERM, SIGINT, SIGHUP}) sigaddset(&signals, signal);
  return signals;
}

// Undoes what the worker that started the daemon may have set.
void PrepareProcess() {
  umask(S_IRWXG | S_IRWXO);
  const sigset_t signals = StopSignals();
  sigprocmask(SIG_SETMASK, &signals, nullptr);
  std::signal(SIGCHLD, SIG_DFL);
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  if (rlimit files{}; getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
  }
  // With an arena for each of its many threads, the daemon would keep far more than it uses.
  mallopt(M_ARENA_MAX, 2);
  // Debian's Abseil tracks the order of every lock that gRPC takes, which is slow.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
}

// The parent stays until a byte is written to the result, and fails if none ever is.
absl::StatusOr<Descriptor> Detach() {
  std::array<int, 2> ends{};
  const pid_t child = pipe2(ends.data(), O_CLOEXEC) == 0 ? fork() : -1;
  if (child > 0) {
    close(ends[1]);
    const sigset_t signals = StopSignals();
    sigprocmask(SIG_UNBLOCK, &signals, nullptr);
    char byte = 0;
    _exit(read(ends[0], &byte, 1) == 1 ? EXIT_SUCCESS : EXIT_FAILURE);
  }
  if (child < 0 || setsid() < 0 || chdir("/") != 0) {
    return absl::UnavailableError(absl::StrCat("cannot detach: ", std::strerror(errno)));
  }
  close(ends[0]);
  return Descriptor(ends[1]);
}

void ReportSuccess(const Descriptor& parent) {
  if (parent.ok()) std::ignore = write(parent.get(), "", 1);
}

// Tenants are known from the start, so that their metrics are seen to rise from zero.
absl::Status ReloadAccess(Access& access, Library& library) {
  RETURN_IF_ERROR(access.Reload());
  for (const std::string& name : access.Tenants()) library.TenantNamed(name).IgnoreError();
  return absl::OkStatus();
}

const char* AwaitEnd(const Settings& settings, Service& service, Access& access, Library& library,
                     const SocketClaim& claim) {
  const sigset_t signals = StopSignals();
  const timespec second{.tv_sec = 1};
  while (sigtimedwait(&signals, nullptr, &second) < 0) {
    library.store().Flush();
    const std::string known_problem = access.problem();
    if (!ReloadAccess(access, library).ok() && access.problem() != known_problem) {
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
  const std::filesystem::path log = StartLogging(settings);

  Library library({.file = UsableStorePath(settings.home),
                   .memory_bytes = settings.memory_bytes,
                   .disk_bytes = settings.disk_bytes},
                  BuildId(), settings.remote);
  Access access(settings.access_file);
  RETURN_IF_ERROR(Blame("--access_file", ReloadAccess(access, library)));
  Service service(settings, access, library, Translate, [] { kill(getpid(), SIGTERM); });
  ASSIGN_OR_RETURN(const Listeners listeners,
                   Listeners::Start(settings, claim->BindAddress(), access, service));
  RETURN_IF_ERROR(claim->Publish());
  spdlog::info("process {} (sotd {}, build {:.16}) listens at unix:{}", getpid(), SOTD_VERSION,
               library.build(), settings.socket.string());
  if (settings.detach) {
    const Descriptor file(open(log.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC));
    dup2(file.ok() ? file.get() : STDOUT_FILENO, STDERR_FILENO);
    ReportSuccess(parent);
  }

  spdlog::info("the daemon stops, since {}", AwaitEnd(settings, service, access, library, *claim));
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
