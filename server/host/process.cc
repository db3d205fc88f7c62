#include "server/host/process.h"

#include <fcntl.h>
#include <malloc.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <thread>
#include <tuple>
#include <vector>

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

void RaiseSoftLimit(int resource) {
  if (rlimit limit{}; getrlimit(resource, &limit) == 0) {
    limit.rlim_cur = limit.rlim_max;
    setrlimit(resource, &limit);
  }
}

// Whoever reads a pipe of the starter's would otherwise wait for the daemon's end.
void CloseInheritedDescriptors() {
  std::vector<int> numbers;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd", ignored)) {
    numbers.push_back(std::stoi(entry.path().filename()));
  }
  for (const int number : numbers) {
    if (number != STDERR_FILENO) close(number);
  }
  // No file of the daemon's may take the number of a standard stream.
  for (int number = 0; number >= 0 && number <= STDERR_FILENO;) {
    number = open("/dev/null", O_RDWR);
    if (number > STDERR_FILENO) close(number);
  }
}

}  // namespace

void PrepareProcess() {
  umask(S_IRWXG | S_IRWXO);
  const sigset_t signals = StopSignals();
  sigprocmask(SIG_SETMASK, &signals, nullptr);
  for (const int signal : {SIGCHLD, SIGALRM, SIGTERM}) std::signal(signal, SIG_DFL);
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  RaiseSoftLimit(RLIMIT_NOFILE);
  // With an arena for each of its many threads, the daemon would keep far more than it uses.
  mallopt(M_ARENA_MAX, 2);
  // Debian's Abseil tracks the order of every lock that gRPC takes, which is slow.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
}

int CountCores() {
  const int64_t cores = std::max(std::thread::hardware_concurrency(), 1U);
  int64_t quota = 0;
  int64_t period = 0;
  std::ifstream("/sys/fs/cgroup/cpu.max") >> quota >> period;  // "max" is no number.
  return static_cast<int>(period > 0 ? std::clamp<int64_t>((quota + period - 1) / period, 1, cores)
                                     : cores);
}

void LeaveStartersConstraints() {
  for (const int resource : {RLIMIT_AS, RLIMIT_CPU, RLIMIT_DATA, RLIMIT_FSIZE, RLIMIT_NPROC}) {
    RaiseSoftLimit(resource);
  }
  // Only so far, since it is also the size of each new thread's stack.
  constexpr rlim_t kUsualStackBytes = 8 << 20;
  if (rlimit stack{}; getrlimit(RLIMIT_STACK, &stack) == 0) {
    stack.rlim_cur = std::min(kUsualStackBytes, stack.rlim_max);
    setrlimit(RLIMIT_STACK, &stack);
  }
  cpu_set_t cores;
  std::memset(&cores, 0xFF, sizeof cores);
  sched_setaffinity(0, sizeof cores, &cores);
  const sched_param usual{};
  sched_setscheduler(0, SCHED_OTHER, &usual);
  setpriority(PRIO_PROCESS, 0, 0);
  // A compiler finds its assembler and its linker there too.
  const char* path = std::getenv("PATH");
  const std::string own = path == nullptr || *path == '\0' ? "" : absl::StrCat(path, ":");
  setenv("PATH", (own + "/usr/local/bin:/usr/bin:/bin").c_str(), /*replace=*/1);
}

void ReleaseFreeMemory() { malloc_trim(0); }

bool AwaitStopSignal(std::chrono::seconds time) {
  const sigset_t signals = StopSignals();
  const timespec timeout{.tv_sec = time.count()};
  return sigtimedwait(&signals, nullptr, &timeout) > 0;
}

absl::StatusOr<Descriptor> Detach() {
  CloseInheritedDescriptors();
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
