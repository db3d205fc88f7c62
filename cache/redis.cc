#include "cache/redis.h"

#include <fcntl.h>
#include <hiredis/hiredis.h>

#include <span>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/time/time.h"
#include "base/status_macros.h"

namespace sotd::cache {
namespace {

std::string PercentDecoded(std::string_view text) {
  std::string decoded;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '%' && i + 2 < text.size() && absl::ascii_isxdigit(text[i + 1]) &&
        absl::ascii_isxdigit(text[i + 2])) {
      decoded += absl::HexStringToBytes({&text[i + 1], 2});
      i += 2;
    } else {
      decoded += text[i];
    }
  }
  return decoded;
}

// Removes a number that ends `text` after `separator`, if the separator is there.
bool TakeNumber(std::string_view& text, char separator, int& number) {
  const size_t at = text.rfind(separator);
  if (at == std::string_view::npos || text.ends_with(']')) return true;
  const std::string digits(text.substr(at + 1));
  text = text.substr(0, at);
  return digits.empty() || (absl::SimpleAtoi(digits, &number) && number >= 0 && number < 1 << 16);
}

Redis::Reply ReplyOf(const redisReply& reply) {
  Redis::Reply copy;
  if (reply.str != nullptr) copy.text.emplace(reply.str, reply.len);
  for (const redisReply* item : std::span(reply.element, reply.elements)) {
    copy.items.push_back(ReplyOf(*item));
  }
  return copy;
}

}  // namespace

std::string Redis::Options::Address() const {
  return host.find(':') == std::string::npos ? absl::StrCat(host, ":", port)
                                             : absl::StrCat("[", host, "]:", port);
}

absl::StatusOr<Redis::Options> Redis::ParseUrl(std::string_view url) {
  if (url.starts_with("rediss://") || url.starts_with("valkeys://")) {
    return absl::InvalidArgumentError(
        "this build's hiredis has no TLS. Entries are encrypted without it; to protect the "
        "password too, use redis:// through a tunnel");
  }
  absl::Status malformed =
      absl::InvalidArgumentError("it must be redis://[[USER]:PASSWORD@]HOST[:PORT][/DATABASE]");
  if (!url.starts_with("redis://") && !url.starts_with("valkey://")) return malformed;
  url.remove_prefix(url.find("://") + 3);
  Options options;
  if (const size_t at = url.rfind('@'); at != std::string_view::npos) {
    const size_t colon = url.find(':');
    if (colon > at) return malformed;
    options.user = PercentDecoded(url.substr(0, colon));
    options.password = PercentDecoded(url.substr(colon + 1, at - colon - 1));
    url.remove_prefix(at + 1);
  }
  if (!TakeNumber(url, '/', options.database) || !TakeNumber(url, ':', options.port)) {
    return malformed;
  }
  const bool is_ipv6 = url.starts_with('[') && url.ends_with(']');
  options.host = is_ipv6 ? url.substr(1, url.size() - 2) : url;
  if (options.host.empty() || url.find_first_of(is_ipv6 ? "/? " : ":/?, ") != url.npos) {
    return malformed;
  }
  return options;
}

absl::StatusOr<std::unique_ptr<Redis>> Redis::Connect(const Options& options) {
  const timeval timeout = absl::ToTimeval(absl::FromChrono(options.timeout));
  redisContext* context = redisConnectWithTimeout(options.host.c_str(), options.port, timeout);
  if (context == nullptr) return absl::UnavailableError("out of memory");
  std::unique_ptr<Redis> redis(new Redis(context, options.timeout));
  if (context->err != 0 || redisSetTimeout(context, timeout) != REDIS_OK) {
    return absl::UnavailableError(context->errstr);
  }
  fcntl(context->fd, F_SETFD, FD_CLOEXEC);  // The compiler has no business with it.
  if (!options.password.empty()) {
    std::vector<std::string_view> command = {"AUTH", options.password};
    if (!options.user.empty()) command.insert(command.begin() + 1, options.user);
    const absl::Status status = redis->Run(command).status();
    // The server's own words may quote the command.
    if (absl::IsFailedPrecondition(status)) return absl::UnavailableError("the password is wrong");
    RETURN_IF_ERROR(status);
  }
  if (options.database != 0) {
    RETURN_IF_ERROR(redis->Run({"SELECT", std::to_string(options.database)}).status());
  }
  return redis;
}

Redis::~Redis() { redisFree(context_); }

absl::StatusOr<Redis::Reply> Redis::Run(const std::vector<std::string_view>& command) {
  std::vector<const char*> words;
  std::vector<size_t> sizes;
  for (const std::string_view word : command) {
    words.push_back(word.data());
    sizes.push_back(word.size());
  }
  // The socket's timeout alone would let a trickle of bytes go on for ever.
  const auto deadline = std::chrono::steady_clock::now() + timeout_;
  const auto is_late = [&] { return std::chrono::steady_clock::now() >= deadline; };
  int result = redisAppendCommandArgv(context_, std::ssize(words), words.data(), sizes.data());
  int is_written = 0;
  void* raw = nullptr;
  while (result == REDIS_OK && raw == nullptr && !is_late()) {
    result = is_written != 0 ? redisBufferRead(context_) : redisBufferWrite(context_, &is_written);
    if (result == REDIS_OK) result = redisGetReplyFromReader(context_, &raw);
  }
  const std::unique_ptr<redisReply, decltype(&freeReplyObject)> reply(static_cast<redisReply*>(raw),
                                                                      freeReplyObject);
  if (reply == nullptr) {
    return absl::UnavailableError(
        is_late()
            ? absl::StrFormat("no answer within %d ms (see --remote_timeout)", timeout_.count())
            : context_->errstr);
  }
  if (reply->type == REDIS_REPLY_ERROR) {
    return absl::FailedPreconditionError({reply->str, reply->len});
  }
  return ReplyOf(*reply);
}

}  // namespace sotd::cache
