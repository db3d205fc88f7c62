#include "server/host/process.h"

#include <fcntl.h>
#include <malloc.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <array>
#include <csignal>
#include <cstring>
#include <tuple>

#include "absl/strings/str_cat.h"
#include "absl/synchronization/mutex.h"

namespace sotd::server {
namespace {

sigset_t StopSignals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGTERM, SIGINT, SIGHUP}) sigaddset(&signals, signal);
  return signals;
}

}  // namespace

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

bool AwaitStopSignal(std::chrono::seconds time) {
  const sigset_t signals = StopSignals();
  const timespec timeout{.tv_sec = time.count()};
  return sigtimedwait(&signals, nullptr, &timeout) > 0;
}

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

}  // namespace sotd::server
