#include "server/daemon.h"

#include <fcntl.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>
#include <malloc.h>
#include <spdlog/sinks/rotating_file_sink.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <csignal>
#include <cstring>

#include "absl/strings/str_cat.h"
#include "absl/synchronization/mutex.h"
#include "base/status_macros.h"
#include "server/home.h"
#include "server/limits.h"
#include "server/service.h"

namespace sotd::server {
namespace {

constexpr int kIdleThreads = 16;  // With fewer, gRPC starts a thread for most calls.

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

absl::Status Detach() {
  const pid_t child = fork();
  if (child > 0) _exit(0);
  if (child < 0 || setsid() < 0 || chdir("/") != 0) {
    return absl::UnavailableError(absl::StrCat("cannot detach: ", std::strerror(errno)));
  }
  return absl::OkStatus();
}

// The log goes into the home, or else beside the socket. Returns its path.
std::filesystem::path StartLogging(const Settings& settings) {
  constexpr size_t kLogBytes = 8 << 20;
  const auto logger = std::make_shared<spdlog::logger>("sotd");
  if (!settings.detach)
    logger->sinks().push_back(std::make_shared<spdlog::sinks::stderr_sink_mt>());
  logger->set_level(spdlog::level::from_str(settings.log_level));
  logger->flush_on(spdlog::level::trace);
  logger->set_error_handler([](const std::string&) {});  // A full disk must not end a request.
  spdlog::set_default_logger(logger);
  for (const std::filesystem::path& folder : {settings.home, settings.socket.parent_path()}) {
    std::filesystem::path path = folder / "daemon.log";
    try {
      logger->sinks().push_back(
          std::make_shared<spdlog::sinks::rotating_file_sink_mt>(path, kLogBytes, 1));
      return path;
    } catch (const spdlog::spdlog_ex& error) {
      spdlog::warn("{}", error.what());
    }
  }
  return "/dev/null";
}

const char* AwaitEnd(const Settings& settings, Service& service, cache::Store& store,
                     const SocketClaim& claim) {
  const sigset_t signals = StopSignals();
  const timespec second{.tv_sec = 1};
  while (sigtimedwait(&signals, nullptr, &second) < 0) {
    store.Flush();
    if (!claim.IsPublished()) return "its socket is gone";
    if (service.IdleTime() >= settings.idle_exit) return "it is idle";
  }
  return "it was asked to";
}

}  // namespace

absl::Status RunDaemon(const Settings& settings) {
  PrepareProcess();
  RETURN_IF_ERROR(PrepareHome(settings.home));
  if (settings.detach) RETURN_IF_ERROR(Detach());
  absl::StatusOr<SocketClaim> claim = SocketClaim::Acquire(settings.socket);
  if (settings.detach && absl::IsAlreadyExists(claim.status())) return absl::OkStatus();
  RETURN_IF_ERROR(claim.status());
  const std::filesystem::path log = StartLogging(settings);

  Library library{.store = cache::Store({.file = UsableStorePath(settings.home),
                                         .memory_bytes = settings.memory_bytes,
                                         .disk_bytes = settings.disk_bytes}),
                  .build = BuildId()};
  Service service(settings, library, Translate, [] { kill(getpid(), SIGTERM); });
  const std::unique_ptr<grpc::Server> server =
      grpc::ServerBuilder()
          .AddListeningPort(claim->BindAddress(), grpc::InsecureServerCredentials())
          .SetMaxReceiveMessageSize(kMaxMessageBytes)
          .SetSyncServerOption(grpc::ServerBuilder::MAX_POLLERS, kIdleThreads)
          .RegisterService(&service)
          .BuildAndStart();
  if (server == nullptr)
    return absl::UnavailableError("cannot listen at " + settings.socket.string());
  RETURN_IF_ERROR(claim->Publish());
  spdlog::info("process {} (sotd {}, build {:.16}) listens at unix:{}", getpid(), SOTD_VERSION,
               library.build, settings.socket.string());
  if (settings.detach) {
    const Descriptor file(open(log.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC));
    dup2(file.ok() ? file.get() : STDOUT_FILENO, STDERR_FILENO);
  }

  spdlog::info("the daemon stops, since {}", AwaitEnd(settings, service, library.store, *claim));
  claim->Release();
  // A simulation cannot be interrupted. If one outlasts the drain, the alarm ends the process.
  alarm(static_cast<unsigned>(settings.drain_limit / std::chrono::seconds(1)) + 5);
  service.Drain(Service::Clock::now() + settings.drain_limit);
  // Only the last replies remain to be sent.
  server->Shutdown(std::chrono::system_clock::now() + std::chrono::milliseconds(200));
  return absl::OkStatus();
}

}  // namespace sotd::server
