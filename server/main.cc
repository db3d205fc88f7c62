// sotd-server. The environment variable SOTD_NAME gives the flag --name its default.

#include <algorithm>
#include <cstdlib>
#include <iostream>
#include <string>
#include <thread>

#include "absl/debugging/failure_signal_handler.h"
#include "absl/debugging/symbolize.h"
#include "absl/flags/flag.h"
#include "absl/flags/parse.h"
#include "absl/flags/reflection.h"
#include "absl/flags/usage.h"
#include "absl/flags/usage_config.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "base/status_macros.h"
#include "server/daemon.h"
#include "server/home.h"

ABSL_FLAG(std::string, home, "",
          "Private folder for the store and the log; ~/.cache/sotd if empty");
ABSL_FLAG(std::string, listen, "", "unix:PATH; if empty, where the workers of the home look");
ABSL_FLAG(bool, detach, false, "Run in the background");
ABSL_FLAG(std::string, log_level, "info", "debug, info, warning, error or off");
ABSL_FLAG(absl::Duration, idle_exit, absl::ZeroDuration(), "Exit when idle for so long; 0: never");
ABSL_FLAG(absl::Duration, drain_limit, absl::Seconds(10), "How long work may go on after a stop");
ABSL_FLAG(uint32_t, memory_mb, 256, "Cap on the entries in memory");
ABSL_FLAG(uint32_t, disk_mb, 4096, "Cap on the store's file");
ABSL_FLAG(uint32_t, max_streams, 1024, "Calls under way at once");
ABSL_FLAG(absl::Duration, handover_after, absl::Seconds(10),
          "How long others wait for a translation whose worker is silent");
ABSL_FLAG(absl::Duration, answer_limit, absl::Minutes(2), "How long a worker may be silent");
ABSL_FLAG(std::string, compiler, "", "The C++ compiler; c++, g++ or clang++ if empty");
ABSL_FLAG(uint16_t, compile_jobs, 0, "Compilations at once; 0: half of the cores");
ABSL_FLAG(absl::Duration, compile_limit, absl::Minutes(5), "How long the compiler may run");
ABSL_FLAG(absl::Duration, retry_after, absl::Seconds(5), "How long a failed compilation is kept");

namespace sotd::server {
namespace {

bool IsOurs(absl::string_view file) { return absl::EndsWith(file, "main.cc"); }

absl::Status ReadEnvironment() {
  for (const auto& [name, flag] : absl::GetAllFlags()) {
    // These two say how this one process is run, which the workers' environment must not change.
    if (!IsOurs(flag->Filename()) || name == "listen" || name == "detach") continue;
    const std::string variable = absl::StrCat("SOTD_", absl::AsciiStrToUpper(name));
    const char* text = std::getenv(variable.c_str());
    if (std::string error; text != nullptr && *text != '\0' && !flag->ParseFrom(text, &error)) {
      return absl::InvalidArgumentError(absl::StrCat(variable, ": ", error));
    }
  }
  return absl::OkStatus();
}

// Zero turns a limit off.
Settings::Duration LimitOf(const absl::Flag<absl::Duration>& flag) {
  const absl::Duration never = absl::Hours(24 * 365 * 10);
  const absl::Duration limit = absl::GetFlag(flag);
  return absl::ToChronoMilliseconds(limit > absl::ZeroDuration() ? std::min(limit, never) : never);
}

absl::StatusOr<std::filesystem::path> HomeOf(const std::string& flag) {
  if (!flag.empty()) return std::filesystem::absolute(flag);
  if (const char* cache = std::getenv("XDG_CACHE_HOME"); cache != nullptr && *cache != '\0') {
    return std::filesystem::absolute(cache) / "sotd";
  }
  if (const char* user = std::getenv("HOME")) return std::filesystem::path(user) / ".cache/sotd";
  return absl::InvalidArgumentError("--home is needed, since HOME is not set");
}

absl::StatusOr<std::filesystem::path> SocketOf(const std::string& flag,
                                               const std::filesystem::path& home) {
  if (flag.empty()) return home / absl::StrCat("daemon-", BuildId().substr(0, 16), ".sock");
  for (const std::string scheme : {"unix://", "unix:"}) {
    if (flag.starts_with(scheme) && flag != scheme) {
      return std::filesystem::absolute(flag.substr(scheme.size()));
    }
  }
  return absl::InvalidArgumentError("--listen must be unix:PATH; TCP is not supported");
}

absl::StatusOr<Settings> ReadSettings(int argc, char** argv) {
  absl::SetProgramUsageMessage("translates and compiles PaddlePaddle programs for its workers");
  absl::SetFlagsUsageConfig({.contains_help_flags = IsOurs});
  RETURN_IF_ERROR(ReadEnvironment());
  if (const std::vector<char*> rest = absl::ParseCommandLine(argc, argv); rest.size() > 1) {
    return absl::InvalidArgumentError(absl::StrCat("unexpected argument ", rest[1]));
  }
  const int jobs = absl::GetFlag(FLAGS_compile_jobs);
  const int cores = static_cast<int>(std::thread::hardware_concurrency());
  Settings settings{
      .detach = absl::GetFlag(FLAGS_detach),
      .log_level = absl::AsciiStrToLower(absl::GetFlag(FLAGS_log_level)),
      .idle_exit = LimitOf(FLAGS_idle_exit),
      .drain_limit = LimitOf(FLAGS_drain_limit),
      .memory_bytes = uint64_t{absl::GetFlag(FLAGS_memory_mb)} << 20,
      .disk_bytes = uint64_t{absl::GetFlag(FLAGS_disk_mb)} << 20,
      .max_streams = absl::GetFlag(FLAGS_max_streams),
      .handover_after = LimitOf(FLAGS_handover_after),
      .answer_limit = LimitOf(FLAGS_answer_limit),
      .compiler = absl::GetFlag(FLAGS_compiler),
      .compile_jobs = jobs > 0 ? jobs : std::max(1, cores / 2),
      .compile_limit = LimitOf(FLAGS_compile_limit),
      .retry_after =
          absl::ToChronoMilliseconds(std::min(absl::GetFlag(FLAGS_retry_after), absl::Hours(24))),
  };
  const auto levels = {"debug", "info", "warning", "error", "off"};
  if (std::ranges::find(levels, settings.log_level) == levels.end()) {
    return absl::InvalidArgumentError(
        "--log_level (SOTD_LOG_LEVEL) must be debug, info, warning, error or off");
  }
  if (settings.memory_bytes == 0 || settings.disk_bytes == 0 || settings.max_streams == 0) {
    return absl::InvalidArgumentError("--memory_mb, --disk_mb and --max_streams must be positive");
  }
  if (absl::StrContains(settings.compiler, '/')) {
    settings.compiler = std::filesystem::absolute(settings.compiler);
  }
  ASSIGN_OR_RETURN(settings.home, HomeOf(absl::GetFlag(FLAGS_home)));
  ASSIGN_OR_RETURN(settings.socket, SocketOf(absl::GetFlag(FLAGS_listen), settings.home));
  return settings;
}

}  // namespace
}  // namespace sotd::server

int main(int argc, char** argv) {
  // A crash leaves its stack on stderr, which for a detached daemon is the log.
  absl::InitializeSymbolizer(argv[0]);
  absl::InstallFailureSignalHandler({});
  const absl::StatusOr<sotd::server::Settings> settings = sotd::server::ReadSettings(argc, argv);
  const absl::Status status = settings.ok() ? RunDaemon(*settings) : settings.status();
  if (!status.ok()) std::cerr << "sotd-server: " << status.message() << '\n';
  return status.ok() ? EXIT_SUCCESS : EXIT_FAILURE;
}
