// sotd-server: its flags, and what they must satisfy.

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <iostream>
#include <string>
#include <thread>

#include "absl/debugging/failure_signal_handler.h"
#include "absl/debugging/symbolize.h"
#include "absl/flags/flag.h"
#include "absl/flags/usage.h"
#include "absl/flags/usage_config.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "base/errors.h"
#include "base/printable.h"
#include "base/status_macros.h"
#include "server/config/flag_sources.h"
#include "server/config/text_file.h"
#include "server/daemon.h"
#include "server/host/build_id.h"
#include "server/host/home.h"
#include "server/host/process.h"

ABSL_FLAG(std::string, config, "", "A file of `name = value` lines, for the other flags");
ABSL_FLAG(std::string, home, "",
          "Private folder for the store and the log; ~/.cache/sotd if empty");
ABSL_FLAG(bool, detach, false, "Run in the background");
ABSL_FLAG(std::string, starter, "", "Set by a worker that starts the daemon, to describe itself");
ABSL_FLAG(absl::Duration, idle_exit, absl::ZeroDuration(), "Exit when idle for so long; 0: never");
ABSL_FLAG(absl::Duration, drain_limit, absl::Seconds(10), "How long work may go on after a stop");

ABSL_FLAG(std::string, listen, "",
          "unix:PATH instead of the home's socket, or HOST:PORT beside it");
ABSL_FLAG(std::string, tls_cert, "", "The daemon's certificate chain for TCP, in PEM");
ABSL_FLAG(std::string, tls_key, "", "Its key");
ABSL_FLAG(std::string, client_ca, "", "The authority of client certificates, for mutual TLS");
ABSL_FLAG(std::string, access_file, "", "Lines of TENANT ROLE CREDENTIAL: who may call over TCP");
ABSL_FLAG(bool, plaintext, false, "Serve TCP without TLS");
ABSL_FLAG(std::string, metrics, "", "HOST:PORT for Prometheus");

ABSL_FLAG(std::string, log_level, "info", "debug, info, warning, error or off");
ABSL_FLAG(std::string, log_format, "text", "text or json");
ABSL_FLAG(uint32_t, log_mb, 8, "Size at which the log is rotated");
ABSL_FLAG(uint16_t, old_logs, 1, "Rotated logs to keep");

ABSL_FLAG(uint32_t, memory_mb, 256, "Cap on the entries in memory");
ABSL_FLAG(uint32_t, disk_mb, 4096, "Cap on the store's file");
ABSL_FLAG(std::string, remote_cache, "", "redis[s]://[[USER]:PASSWORD@]HOST[:PORT][/DATABASE]");
ABSL_FLAG(std::string, remote_key_file, "", "The secret that the replicas seal their entries with");
ABSL_FLAG(std::string, remote_ca, "",
          "The authority for rediss://, if it is not one of the system's");
ABSL_FLAG(std::string, remote_password_file, "", "The password, to keep it out of the URL");
ABSL_FLAG(absl::Duration, remote_timeout, absl::Milliseconds(250),
          "How slow a command may be before the remote cache is left out");

ABSL_FLAG(uint32_t, max_streams, 1024, "Calls under way at once");
ABSL_FLAG(absl::Duration, handover_after, absl::Seconds(10),
          "How long others wait for a translation whose worker is silent");
ABSL_FLAG(absl::Duration, answer_limit, absl::Minutes(2), "How long a worker may be silent");
ABSL_FLAG(std::string, compiler, "", "The C++ compiler; c++, g++ or clang++ if empty");
ABSL_FLAG(uint16_t, compile_jobs, 0, "Compilations at once; 0: half of the cores");
ABSL_FLAG(uint16_t, compile_cores, 0, "How many cores those share; 0: all");
ABSL_FLAG(uint32_t, compile_memory_mb, 4096,
          "How much address space the compiler may take; 0: any");
ABSL_FLAG(absl::Duration, compile_limit, absl::Minutes(5), "How long the compiler may run");
ABSL_FLAG(absl::Duration, retry_after, absl::Seconds(5), "How long a failed compilation is kept");

namespace sotd::server {
namespace {

using absl::GetFlag;

bool IsOurs(absl::string_view file) { return absl::EndsWith(file, "main.cc"); }

absl::Status Require(bool holds, absl::string_view complaint) {
  return holds ? absl::OkStatus() : absl::InvalidArgumentError(complaint);
}

// Names the flag, its variable and its value, which must be no secret.
template <typename T>
absl::Status Require(bool holds, const absl::Flag<T>& flag, absl::string_view must) {
  const absl::CommandLineFlag& named = absl::GetFlagReflectionHandle(flag);
  return Require(holds, absl::StrCat("--", named.Name(), " must ", must, ", but it (or SOTD_",
                                     absl::AsciiStrToUpper(named.Name()), ") is '",
                                     Printable(named.CurrentValue(), 80), "'"));
}

absl::Status CheckNumbers() {
  for (const auto* flag :
       {&FLAGS_idle_exit, &FLAGS_drain_limit, &FLAGS_handover_after, &FLAGS_answer_limit,
        &FLAGS_compile_limit, &FLAGS_retry_after, &FLAGS_remote_timeout}) {
    RETURN_IF_ERROR(Require(GetFlag(*flag) >= absl::ZeroDuration(), *flag, "not be negative"));
  }
  for (const auto* flag : {&FLAGS_memory_mb, &FLAGS_disk_mb, &FLAGS_log_mb, &FLAGS_max_streams}) {
    RETURN_IF_ERROR(Require(GetFlag(*flag) > 0, *flag, "be positive"));
  }
  return Require(GetFlag(FLAGS_remote_timeout) >= absl::Milliseconds(1), FLAGS_remote_timeout,
                 "be at least 1ms");
}

// Zero turns a limit off.
Settings::Duration LimitOf(const absl::Flag<absl::Duration>& flag) {
  const absl::Duration never = absl::Hours(24 * 365 * 10);
  const absl::Duration limit = GetFlag(flag);
  return absl::ToChronoMilliseconds(limit > absl::ZeroDuration() ? std::min(limit, never) : never);
}

// A detached daemon leaves its working directory.
std::filesystem::path Absolute(const std::string& path) {
  return path.empty() ? "" : std::filesystem::absolute(ExpandTilde(path).value_or(path));
}

std::filesystem::path PathOf(const absl::Flag<std::string>& flag) {
  return Absolute(GetFlag(flag));
}

bool IsHostAndPort(const std::string& text) {
  const size_t colon = text.rfind(':');
  if (colon == 0 || colon == std::string::npos) return false;
  const std::string host = text.substr(0, colon);
  const bool is_ipv6 = host.starts_with('[') && host.ends_with(']');
  uint32_t port = 0;
  return host.find_first_of(is_ipv6 ? "/, " : ":/, ") == std::string::npos &&
         absl::SimpleAtoi(text.substr(colon + 1), &port) && port < 1 << 16;
}

// As a worker finds it.
std::filesystem::path FindHome() {
  const std::string cache = ReadVariable("XDG_CACHE_HOME");
  const std::string usual = (cache.empty() ? "~/.cache" : cache) + "/sotd";
  const std::string home = GetFlag(FLAGS_home);
  return std::filesystem::absolute(
      ExpandTilde(home.empty() ? usual : home).value_or(absl::StrCat("/tmp/sotd-", geteuid())));
}

absl::Status ReadAddresses(Settings& settings) {
  settings.metrics_address = GetFlag(FLAGS_metrics);
  RETURN_IF_ERROR(
      Require(settings.metrics_address.empty() || IsHostAndPort(settings.metrics_address),
              FLAGS_metrics, "be HOST:PORT"));
  const std::string listen = GetFlag(FLAGS_listen);
  for (const std::string scheme : {"unix://", "unix:"}) {
    if (absl::StartsWithIgnoreCase(listen, scheme) && listen.size() > scheme.size()) {
      settings.socket = Absolute(listen.substr(scheme.size()));
      return absl::OkStatus();
    }
  }
  settings.socket = settings.home / absl::StrCat("daemon-", BuildId().substr(0, 16), ".sock");
  settings.tcp_address = listen;
  return Require(listen.empty() || IsHostAndPort(listen), FLAGS_listen,
                 "be unix:PATH or HOST:PORT");
}

absl::Status ReadAccess(Settings& settings) {
  settings.access_file = PathOf(FLAGS_access_file);
  if (settings.tcp_address.empty()) return absl::OkStatus();
  const Settings::Tls tls{PathOf(FLAGS_tls_cert), PathOf(FLAGS_tls_key), PathOf(FLAGS_client_ca)};
  if (GetFlag(FLAGS_plaintext)) {
    return Require(tls.certificate.empty() && tls.key.empty() && tls.client_authority.empty(),
                   "--plaintext excludes --tls_cert, --tls_key and --client_ca");
  }
  settings.tls = tls;
  return Require(!tls.certificate.empty() && !tls.key.empty() && !settings.access_file.empty(),
                 "--listen on TCP needs --tls_cert, --tls_key and --access_file; or --plaintext, "
                 "on a network that is trusted");
}

absl::Status ReadSecret(const absl::Flag<std::string>& flag, std::string& secret) {
  if (GetFlag(flag).empty()) return absl::OkStatus();
  const absl::StatusOr<std::string> text = ReadTextFile(PathOf(flag));
  if (text.ok()) secret = *text;
  return WithSource(absl::StrCat("--", absl::GetFlagReflectionHandle(flag).Name()), text.status());
}

absl::Status ReadRemote(Settings& settings) {
  if (GetFlag(FLAGS_remote_cache).empty()) return absl::OkStatus();
  const auto server = cache::Redis::ParseUrl(GetFlag(FLAGS_remote_cache));
  RETURN_IF_ERROR(WithSource("--remote_cache", server.status()));
  cache::Remote::Options remote{.server = *server};
  remote.server.timeout =
      absl::ToChronoMilliseconds(std::min(GetFlag(FLAGS_remote_timeout), absl::Hours(1)));
  if (!GetFlag(FLAGS_remote_ca).empty()) remote.server.authority = PathOf(FLAGS_remote_ca);
  RETURN_IF_ERROR(Require(remote.server.has_tls || remote.server.authority.empty(),
                          "--remote_ca needs a --remote_cache that starts with rediss://"));
  RETURN_IF_ERROR(ReadSecret(FLAGS_remote_password_file, remote.server.password));
  RETURN_IF_ERROR(ReadSecret(FLAGS_remote_key_file, remote.secret));
  settings.remote = remote;
  return Require(remote.secret.size() >= cache::Seal::kShortestSecret,
                 "--remote_cache needs a --remote_key_file of at least 32 random characters, the "
                 "same for all replicas (try openssl rand -hex 32)");
}

absl::Status ReadLogging(Settings& settings) {
  settings.log_level = absl::AsciiStrToLower(GetFlag(FLAGS_log_level));
  if (settings.log_level == "warn") settings.log_level = "warning";
  const auto levels = {"debug", "info", "warning", "error", "off"};
  RETURN_IF_ERROR(Require(std::ranges::count(levels, settings.log_level) > 0, FLAGS_log_level,
                          "be debug, info, warning, error or off"));
  settings.log_bytes = uint64_t{GetFlag(FLAGS_log_mb)} << 20;
  settings.old_logs = GetFlag(FLAGS_old_logs);
  const std::string format = absl::AsciiStrToLower(GetFlag(FLAGS_log_format));
  settings.logs_json = format == "json";
  return Require(settings.logs_json || format == "text", FLAGS_log_format, "be text or json");
}

absl::StatusOr<Settings> ReadSettings(int argc, char** argv) {
  absl::SetProgramUsageMessage("translates and compiles PaddlePaddle programs for its workers");
  absl::SetFlagsUsageConfig({.contains_helpshort_flags = IsOurs, .contains_help_flags = IsOurs});
  RETURN_IF_ERROR(ReadFlags({argv, argv + argc}, IsOurs));
  RETURN_IF_ERROR(CheckNumbers());
  if (!GetFlag(FLAGS_starter).empty()) LeaveStartersConstraints();  // Before the cores are counted.
  const int jobs = GetFlag(FLAGS_compile_jobs);
  const int cores = CountCores();
  Settings settings{
      .home = FindHome(),
      .detach = GetFlag(FLAGS_detach),
      .starter = GetFlag(FLAGS_starter),
      .idle_exit = LimitOf(FLAGS_idle_exit),
      .drain_limit = LimitOf(FLAGS_drain_limit),
      .memory_bytes = uint64_t{GetFlag(FLAGS_memory_mb)} << 20,
      .disk_bytes = uint64_t{GetFlag(FLAGS_disk_mb)} << 20,
      .max_streams = GetFlag(FLAGS_max_streams),
      .handover_after = LimitOf(FLAGS_handover_after),
      .answer_limit = LimitOf(FLAGS_answer_limit),
      .compiler = GetFlag(FLAGS_compiler),
      .compile_jobs = jobs > 0 ? jobs : std::max(1, cores / 2),
      .compile_cores = GetFlag(FLAGS_compile_cores) > 0 ? GetFlag(FLAGS_compile_cores) : cores,
      .compile_memory_mb = GetFlag(FLAGS_compile_memory_mb),
      .compile_limit = LimitOf(FLAGS_compile_limit),
      .retry_after =
          absl::ToChronoMilliseconds(std::min(GetFlag(FLAGS_retry_after), absl::Hours(24))),
  };
  if (absl::StrContains(settings.compiler, '/')) settings.compiler = PathOf(FLAGS_compiler);
  for (const auto read : {ReadLogging, ReadAddresses, ReadAccess, ReadRemote}) {
    RETURN_IF_ERROR(read(settings));
  }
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
