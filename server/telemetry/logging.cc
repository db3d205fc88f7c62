#include "server/telemetry/logging.h"

#include <grpc/support/log.h>
#include <spdlog/sinks/rotating_file_sink.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>

#include <memory>
#include <string>

#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "absl/time/time.h"
#include "base/printable.h"
#include "server/telemetry/request_scope.h"

namespace sotd::server {
namespace {

constexpr size_t kLongestLine = 8000;

class LineFormatter final : public spdlog::formatter {
 public:
  explicit LineFormatter(bool as_json) : as_json_(as_json) {}

  void format(const spdlog::details::log_msg& entry, spdlog::memory_buf_t& out) override {
    const std::string time =
        absl::FormatTime("%FT%H:%M:%E3SZ", absl::FromChrono(entry.time), absl::UTCTimeZone());
    const std::string level = spdlog::level::to_string_view(entry.level).data();
    const std::string& request = RequestScope::CurrentId();
    const std::string text = Printable({entry.payload.data(), entry.payload.size()}, kLongestLine);
    out.append(as_json_ ? absl::StrFormat(
                              R"({"time":"%s","level":"%s","request":"%s","message":"%s"}%c)", time,
                              level, request,
                              absl::StrReplaceAll(text, {{"\\", "\\\\"}, {"\"", "\\\""}}), '\n')
                        : absl::StrFormat("%s %-7s %-8s %s\n", time, level,
                                          request.empty() ? "-" : request, text));
  }

  std::unique_ptr<formatter> clone() const override {
    return std::make_unique<LineFormatter>(as_json_);
  }

 private:
  const bool as_json_;
};

void LogForGrpc(gpr_log_func_args* entry) {
  const bool is_error = entry->severity == GPR_LOG_SEVERITY_ERROR;
  spdlog::log(is_error ? spdlog::level::warn : spdlog::level::debug, "gRPC: {}", entry->message);
}

}  // namespace

std::filesystem::path StartLogging(const Settings& settings) {
  const auto logger = std::make_shared<spdlog::logger>("sotd");
  const auto add = [&](const spdlog::sink_ptr& sink) {
    sink->set_formatter(std::make_unique<LineFormatter>(settings.logs_json));
    logger->sinks().push_back(sink);
  };
  if (!settings.detach) add(std::make_shared<spdlog::sinks::stderr_sink_mt>());
  logger->set_level(spdlog::level::from_str(settings.log_level));
  logger->flush_on(spdlog::level::trace);
  logger->set_error_handler([](const std::string&) {});  // A full disk must not end a request.
  spdlog::set_default_logger(logger);
  gpr_set_log_function(LogForGrpc);
  for (const std::filesystem::path& folder : {settings.home, settings.socket.parent_path()}) {
    std::filesystem::path path = folder / "daemon.log";
    try {
      add(std::make_shared<spdlog::sinks::rotating_file_sink_mt>(path, settings.log_bytes,
                                                                 settings.old_logs));
      return path;
    } catch (const spdlog::spdlog_ex& error) {
      spdlog::warn("{}", error.what());
    }
  }
  return "/dev/null";
}

}  // namespace sotd::server
