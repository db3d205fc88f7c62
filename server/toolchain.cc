#include "server/toolchain.h"

#include <elf.h>
#include <poll.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <csignal>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <sstream>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/status_macros.h"
#include "server/descriptor.h"

namespace sotd::server {
namespace {

constexpr int kOutputDescriptor = 3;
constexpr int kNiceness = 5;  // Training comes first.
constexpr size_t kQuotedBytes = 2000;

// A file in memory: a full or noexec disk does not matter, and a killed daemon leaves no litter.
absl::StatusOr<Descriptor> MemoryFile(const std::string& contents) {
  Descriptor file(memfd_create("sotd", MFD_CLOEXEC));
  if (!file.ok() || pwrite(file.get(), contents.data(), contents.size(), 0) != ssize(contents)) {
    return absl::InternalError(absl::StrCat("no file for the compiler: ", std::strerror(errno)));
  }
  return file;
}

std::string ContentsOf(const Descriptor& file) {
  std::ostringstream contents;
  contents << std::ifstream(file.Path(), std::ios::binary).rdbuf();
  return std::move(contents).str();
}

// The child leads a process group, so that its own children can be ended with it.
absl::StatusOr<pid_t> Spawn(std::vector<std::string> command, const Descriptor& input,
                            const Descriptor& messages, const Descriptor& output) {
  std::vector<char*> arguments;
  arguments.reserve(command.size() + 1);
  for (std::string& argument : command) arguments.push_back(argument.data());
  arguments.push_back(nullptr);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, input.get(), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, messages.get(), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, messages.get(), STDERR_FILENO);
  posix_spawn_file_actions_adddup2(&actions, output.get(), kOutputDescriptor);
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
  if (error != 0) {
    return absl::InternalError(absl::StrCat("cannot run ", command[0], ": ", std::strerror(error)));
  }
  setpriority(PRIO_PGRP, child, getpriority(PRIO_PROCESS, 0) + kNiceness);
  return child;
}

// Returns the child's wait status.
absl::StatusOr<int> Await(pid_t child, std::chrono::milliseconds limit,
                          const std::stop_token& stop) {
  constexpr int kLookMilliseconds = 20;
  const auto deadline = std::chrono::steady_clock::now() + limit;
  // On a kernel without this call, poll only sleeps.
  const Descriptor process(static_cast<int>(syscall(SYS_pidfd_open, child, 0)));
  int status = 0;
  while (waitpid(child, &status, WNOHANG) == 0) {
    if (stop.stop_requested() || std::chrono::steady_clock::now() > deadline) {
      kill(-child, SIGKILL);
      waitpid(child, nullptr, 0);
      if (stop.stop_requested()) return absl::UnavailableError("the daemon is stopping");
      return absl::DeadlineExceededError(
          absl::StrFormat("the compiler was ended after %g s (see --compile_limit)",
                          std::chrono::duration<double>(limit).count()));
    }
    pollfd exited{.fd = process.get(), .events = POLLIN};
    poll(&exited, 1, kLookMilliseconds);
  }
  return status;
}

}  // namespace

absl::StatusOr<std::string> Toolchain::Find() const {
  const std::vector<std::string> names =
      name.empty() ? std::vector<std::string>{"c++", "g++", "clang++"} : std::vector{name};
  const char* search_path = std::getenv("PATH");
  const std::vector<std::string> folders =
      absl::StrSplit(search_path == nullptr ? "/usr/bin" : search_path, ':', absl::SkipEmpty());
  if (name.find('/') != std::string::npos) {
    if (access(name.c_str(), X_OK) == 0) return name;
  } else {
    for (const std::string& program : names) {
      for (const std::string& folder : folders) {
        std::string path = absl::StrCat(folder, "/", program);
        if (access(path.c_str(), X_OK) == 0) return path;
      }
    }
  }
  return absl::FailedPreconditionError(absl::StrCat("no C++ compiler was found (looked for ",
                                                    absl::StrJoin(names, ", "),
                                                    "); install g++ or set SOTD_COMPILER"));
}

absl::StatusOr<std::string> Toolchain::Build(const std::string& source,
                                             const std::vector<std::string>& flags,
                                             const std::stop_token& stop) const {
  ASSIGN_OR_RETURN(const std::string program, Find());
  ASSIGN_OR_RETURN(const Descriptor input, MemoryFile(source));
  ASSIGN_OR_RETURN(const Descriptor messages, MemoryFile(""));
  ASSIGN_OR_RETURN(const Descriptor output, MemoryFile(""));
  const std::string target = absl::StrCat("/proc/self/fd/", kOutputDescriptor);
  std::vector<std::string> command = {program, "-pipe", "-x", "c++", "-", "-o", target};
  command.insert(command.end(), flags.begin(), flags.end());
  ASSIGN_OR_RETURN(const pid_t child, Spawn(std::move(command), input, messages, output));
  ASSIGN_OR_RETURN(const int status, Await(child, time_limit, stop));

  std::string object = ContentsOf(output);
  if (status == 0 && object.starts_with(ELFMAG)) return object;
  const std::string outcome =
      WIFSIGNALED(status) ? absl::StrCat("was killed by signal ", WTERMSIG(status))
      : status != 0       ? absl::StrCat("exited with status ", WEXITSTATUS(status))
                          : "wrote no shared object";
  const std::string quote = ContentsOf(messages).substr(0, kQuotedBytes);
  return absl::InternalError(absl::StrCat(program, " ", outcome, quote.empty() ? "" : ": ",
                                          absl::StripAsciiWhitespace(quote)));
}

}  // namespace sotd::server
