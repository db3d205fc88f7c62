#include "cache/redis.h"

#include <fcntl.h>
#include <hiredis/hiredis.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <span>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/strip.h"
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
  absl::Status malformed =
      absl::InvalidArgumentError("it must be redis[s]://[[USER]:PASSWORD@]HOST[:PORT][/DATABASE]");
  Options options = {.has_tls = url.starts_with("rediss://") || url.starts_with("valkeys://")};
  if (!options.has_tls && !url.starts_with("redis://") && !url.starts_with("valkey://"))
    return malformed;
  url.remove_prefix(url.find("://") + 3);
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
  if (options.has_tls) RETURN_IF_ERROR(redis->StartTls(options));
  if (!options.password.empty()) {
    std::vector<std::string_view> command = {"AUTH", options.password};
    if (!options.user.empty()) command.insert(command.begin() + 1, options.user);
    const absl::Status status = redis->Run(command).status();
    // The server's own words may quote the command.
    if (absl::IsFailedPrecondition(status)) {
      const auto says = [&](const char* text) { return absl::StrContains(status.message(), text); };
      if (says("WRONGPASS") || says("invalid password"))
        return absl::UnavailableError("the password is wrong");
      if (says("without any password") || says("no password is set"))
        return absl::UnavailableError("it has no password, but one was given");
      return absl::UnavailableError("it refuses AUTH, and may have too many clients");
    }
    RETURN_IF_ERROR(status);
  }
  if (options.database != 0) {
    RETURN_IF_ERROR(redis->Run({"SELECT", std::to_string(options.database)}).status());
  }
  return redis;
}

Redis::~Redis() {
  SSL_free(tls_);
  redisFree(context_);
}

absl::Status Redis::StartTls(const Options& options) {
  const absl::Cleanup forget_errors = ERR_clear_error;
  const std::unique_ptr<SSL_CTX, decltype(&SSL_CTX_free)> settings(SSL_CTX_new(TLS_client_method()),
                                                                   SSL_CTX_free);
  const int has_authority =
      options.authority.empty()
          ? SSL_CTX_set_default_verify_paths(settings.get())
          : SSL_CTX_load_verify_file(settings.get(), options.authority.c_str());
  if (has_authority != 1) return absl::UnavailableError("--remote_ca holds no certificate in PEM");
  SSL_CTX_set_verify(settings.get(), SSL_VERIFY_PEER, nullptr);
  SSL_CTX_set_mode(settings.get(), SSL_MODE_ENABLE_PARTIAL_WRITE);
  X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(settings.get()), X509_V_FLAG_PARTIAL_CHAIN);
  tls_ = SSL_new(settings.get());
  const std::string host(absl::StripSuffix(options.host, "."));
  SSL_set_tlsext_host_name(tls_, host.c_str());
  if (SSL_set1_host(tls_, host.c_str()) == 1 && SSL_set_fd(tls_, context_->fd) == 1 &&
      SSL_connect(tls_) == 1)
    return absl::OkStatus();
  const auto verdict = SSL_get_verify_result(tls_);
  return absl::UnavailableError(
      verdict == X509_V_OK
          ? "the TLS handshake failed"
          : absl::StrCat("its certificate is not trusted: ", X509_verify_cert_error_string(verdict),
                         " (see --remote_ca)"));
}

bool Redis::Send(std::string_view& bytes) {
  const int size = static_cast<int>(std::min<size_t>(bytes.size(), INT_MAX));
  const ssize_t sent = tls_ != nullptr ? SSL_write(tls_, bytes.data(), size)
                                       : write(context_->fd, bytes.data(), size);
  if (sent > 0) bytes.remove_prefix(sent);
  return sent > 0 || (sent < 0 && errno == EINTR);
}

bool Redis::Receive() {
  std::array<char, 1 << 14> bytes;
  const ssize_t size = tls_ != nullptr ? SSL_read(tls_, bytes.data(), bytes.size())
                                       : read(context_->fd, bytes.data(), bytes.size());
  return size > 0 ? redisReaderFeed(context_->reader, bytes.data(), size) == REDIS_OK
                  : size < 0 && errno == EINTR;
}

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
  char* encoded = nullptr;
  const int size = redisFormatCommandArgv(&encoded, std::ssize(words), words.data(), sizes.data());
  if (size < 0) return absl::UnavailableError("out of memory");
  const absl::Cleanup release = [&] {
    redisFreeCommand(encoded);
    ERR_clear_error();
  };
  std::string_view unsent(encoded, size);
  void* raw = nullptr;
  for (bool is_sound = true; is_sound && raw == nullptr && !is_late();) {
    errno = 0;
    is_sound = (unsent.empty() ? Receive() : Send(unsent)) &&
               redisGetReplyFromReader(context_, &raw) == REDIS_OK;
  }
  const std::unique_ptr<redisReply, decltype(&freeReplyObject)> reply(static_cast<redisReply*>(raw),
                                                                      freeReplyObject);
  if (reply == nullptr) {
    return absl::UnavailableError(
        is_late()
            ? absl::StrFormat("no answer within %d ms (see --remote_timeout)", timeout_.count())
            : "the connection was lost");
  }
  if (reply->type == REDIS_REPLY_ERROR) {
    return absl::FailedPreconditionError({reply->str, reply->len});
  }
  return ReplyOf(*reply);
}

}  // namespace sotd::cache
