#include "server/logging.h"

#include <grpc/support/log.h>
#include <spdlog/sinks/rotating_file_sink.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>

#include <atomic>
#include <random>
#include <utility>

#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "absl/time/time.h"

namespace sotd::server {
namespace {

constexpr size_t kLongestLine = 8000;

thread_local const std::string* current_request = nullptr;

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

std::string Printable(std::string_view text, size_t longest) {
  std::string line;
  for (const char letter : text) {
    if (line.size() >= longest) return line + "...";
    if (letter >= ' ' && letter <= '~') {
      line += letter;
    } else {
      line += letter == '\n' ? " " : absl::StrFormat("\\x%02x", static_cast<uint8_t>(letter));
    }
  }
  return line;
}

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

std::string RequestScope::NewId() {
  // From a random start, so that replicas and restarts hardly repeat one.
  static std::atomic<uint32_t> next = std::random_device()();
  return absl::StrFormat("%08x", next++);
}

const std::string& RequestScope::CurrentId() {
  static const std::string* const none = new std::string();
  return current_request == nullptr ? *none : *current_request;
}

RequestScope::RequestScope(std::string id)
    : id_(std::move(id)), outer_(std::exchange(current_request, &id_)) {}

RequestScope::~RequestScope() { current_request = outer_; }

}  // namespace sotd::server
