#include "server/host/child_process.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <cstring>

#include "absl/strings/str_cat.h"

namespace sotd::server {
namespace {

constexpr int kNiceness = 5;  // Training comes first.

// Signal-driven input, with SIGKILL as the signal. PR_SET_PDEATHSIG would reach a compiler's driver
// alone, and leave the programs that do its work.
void KillGroupAtHangUp(const Descriptor& reading_end, pid_t group) {
  fcntl(reading_end.get(), F_SETOWN, -group);
  fcntl(reading_end.get(), F_SETSIG, SIGKILL);
  fcntl(reading_end.get(), F_SETFL, O_ASYNC);
}

}  // namespace

absl::StatusOr<ChildProcess> ChildProcess::Start(std::vector<std::string> command,
                                                 const Descriptor& input,
                                                 const Descriptor& messages,
                                                 std::span<const Descriptor> files) {
  const auto failure = [&](int error) {
    return absl::InternalError(absl::StrCat("cannot run ", command[0], ": ", std::strerror(error)));
  };
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return failure(errno);
  const Descriptor childs_end(ends[0]);
  Descriptor lifeline(ends[1]);

  std::vector<char*> arguments;
  arguments.reserve(command.size() + 1);
  for (std::string& argument : command) arguments.push_back(argument.data());
  arguments.push_back(nullptr);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, input.get(), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, messages.get(), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, messages.get(), STDERR_FILENO);
  // A descriptor that is duplicated to itself stays open in the program.
  for (const Descriptor& file : files)
    posix_spawn_file_actions_adddup2(&actions, file.get(), file.get());
  posix_spawn_file_actions_adddup2(&actions, childs_end.get(), childs_end.get());
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK);
  pid_t child = 0;
  const int error =
      posix_spawn(&child, arguments[0], &actions, &attributes, arguments.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) return failure(error);
  KillGroupAtHangUp(childs_end, child);
  setpriority(PRIO_PGRP, child, getpriority(PRIO_PROCESS, 0) + kNiceness);
  return ChildProcess(child, std::move(lifeline));
}

std::optional<int> ChildProcess::Await(std::chrono::milliseconds limit,
                                       const std::stop_token& stop) {
  constexpr int kLookMilliseconds = 20;
  const auto deadline = std::chrono::steady_clock::now() + limit;
  // On a kernel without this call, poll only sleeps.
  const Descriptor process(static_cast<int>(syscall(SYS_pidfd_open, pid_, 0)));
  int status = 0;
  while (waitpid(pid_, &status, WNOHANG) == 0) {
    if (stop.stop_requested() || std::chrono::steady_clock::now() > deadline) {
      kill(-pid_, SIGKILL);
      waitpid(pid_, nullptr, 0);
      return std::nullopt;
    }
    pollfd exited{.fd = process.get(), .events = POLLIN};
    poll(&exited, 1, kLookMilliseconds);
  }
  return status;
}

}  // namespace sotd::server
