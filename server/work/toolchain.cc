#include "server/work/toolchain.h"

#include <elf.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <sys/wait.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <optional>
#include <sstream>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/status_macros.h"
#include "server/host/child_process.h"
#include "server/host/descriptor.h"
#include "translator/compiler/cpu/machine.h"

namespace sotd::server {
namespace {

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

absl::StatusOr<std::string> FirstOnPath(const std::vector<std::string>& programs,
                                        const std::string& to_install) {
  const char* search_path = std::getenv("PATH");
  const std::vector<std::string> folders =
      absl::StrSplit(search_path == nullptr ? "/usr/bin" : search_path, ':', absl::SkipEmpty());
  for (const std::string& program : programs) {
    for (const std::string& folder :
         absl::StrContains(program, '/') ? std::vector<std::string>{""} : folders) {
      std::filesystem::path path = std::filesystem::path(folder) / program;
      if (access(path.c_str(), X_OK) == 0) return path;
    }
  }
  return absl::FailedPreconditionError(absl::StrCat("no C++ compiler was found (looked for ",
                                                    absl::StrJoin(programs, ", "), "); install ",
                                                    to_install));
}

bool IsClang(const std::string& program) {
  std::error_code ignored;
  return absl::StrContains(std::filesystem::path(program).filename().string() +
                               std::filesystem::canonical(program, ignored).filename().string(),
                           "clang");
}

// Returns what it writes. The `command` may name the `files`.
absl::StatusOr<std::string> RunCompiler(const Toolchain& toolchain,
                                        std::vector<std::string> command, const std::string& text,
                                        std::vector<Descriptor> files,
                                        const std::stop_token& stop) {
  const std::string program = command[0];
  ASSIGN_OR_RETURN(const Descriptor input, MemoryFile(text));
  ASSIGN_OR_RETURN(const Descriptor messages, MemoryFile(""));
  ASSIGN_OR_RETURN(files.emplace_back(), MemoryFile(""));
  command.insert(command.end(), {"-o", files.back().Path()});
  // So that it fails before the system kills a process, which in a container may be all of them.
  // A limit that is set after the start could miss the driver's own children.
  if (toolchain.memory_mb > 0) {
    const std::string script =
        absl::StrCat("ulimit -v ", uint64_t{toolchain.memory_mb} << 10, " 2>&-; exec \"$@\"");
    command.insert(command.begin(), {"/bin/sh", "-c", script, "sh"});
  }
  ASSIGN_OR_RETURN(ChildProcess child,
                   ChildProcess::Start(std::move(command), input, messages, files));
  const std::optional<int> ended = child.Await(toolchain.time_limit, stop);
  if (!ended.has_value()) {
    if (stop.stop_requested()) return absl::UnavailableError("the daemon is stopping");
    return absl::DeadlineExceededError(
        absl::StrFormat("the compiler was ended after %g s (see --compile_limit)",
                        std::chrono::duration<double>(toolchain.time_limit).count()));
  }

  const int status = *ended;
  std::string object = ContentsOf(files.back());
  if (status == 0 && object.starts_with(ELFMAG)) return object;
  const std::string outcome =
      WIFSIGNALED(status) ? absl::StrCat("was killed by signal ", WTERMSIG(status))
      : status != 0       ? absl::StrCat("exited with status ", WEXITSTATUS(status))
                          : "wrote no object";
  const std::string quote = ContentsOf(messages).substr(0, kQuotedBytes);
  return absl::InternalError(absl::StrCat(program, " ", outcome, quote.empty() ? "" : ": ",
                                          absl::StripAsciiWhitespace(quote)));
}

}  // namespace

absl::StatusOr<std::string> Toolchain::Find(const std::string& machine) const {
  utsname host{};
  uname(&host);
  if (!machine.empty() && machine != host.machine) {
    // A worker names the machine, so it must not be able to name a program.
    if (machine != "aarch64" && machine != "x86_64")
      return absl::FailedPreconditionError("kernels are compiled only for x86_64 and aarch64");
    return FirstOnPath({machine + "-linux-gnu-g++"}, "it for workers on " + machine);
  }
  return FirstOnPath(
      name.empty() ? std::vector<std::string>{"c++", "g++", "clang++"} : std::vector{name},
      "g++ or set SOTD_COMPILER");
}

std::string Toolchain::Identity(const std::string& machine) const {
  const absl::StatusOr<std::string> program = Find(machine);
  struct stat file = {};
  if (!program.ok() || stat(program->c_str(), &file) != 0) return "";
  return absl::StrCat(*program, " ", file.st_size, " ", file.st_mtime);
}

absl::StatusOr<std::string> Toolchain::Compile(const std::string& source,
                                               const std::vector<std::string>& flags,
                                               const std::stop_token& stop,
                                               const std::string& machine) const {
  ASSIGN_OR_RETURN(const std::string program, Find(machine));
  std::vector<std::string> command = {program, "-pipe", "-x", "c++", "-"};
  const bool is_clang = IsClang(program);
  std::ranges::copy_if(flags, std::back_inserter(command), [&](const std::string& flag) {
    return !is_clang || std::ranges::count(compiler::kFlagsForGcc, flag) == 0;
  });
  return RunCompiler(*this, std::move(command), source, {}, stop);
}

absl::StatusOr<std::string> Toolchain::Link(const std::vector<cache::Bytes>& objects,
                                            const std::vector<std::string>& symbols,
                                            const std::stop_token& stop,
                                            const std::string& machine) const {
  ASSIGN_OR_RETURN(const std::string program, Find(machine));
  std::string exports = "{ ";
  if (!symbols.empty()) absl::StrAppend(&exports, "global: ", absl::StrJoin(symbols, "; "), "; ");
  std::vector<Descriptor> files(1);
  ASSIGN_OR_RETURN(files[0], MemoryFile(exports + "local: *; };"));
  // Two objects may have the same kernel.
  std::vector<std::string> command = {
      program, "-shared", "-nostdlib",
      "-Wl,--gc-sections,--allow-multiple-definition,--version-script=" + files[0].Path()};
  for (const cache::Bytes& object : objects) {
    ASSIGN_OR_RETURN(files.emplace_back(), MemoryFile(*object));
    command.push_back(files.back().Path());
  }
  return RunCompiler(*this, std::move(command), "", std::move(files), stop);
}

}  // namespace sotd::server
