#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

struct redisContext;
struct ssl_st;

namespace sotd::cache {

// One connection to Redis or Valkey, for one thread at a time. No error quotes the password.
class Redis {
 public:
  struct Options {
    std::string host;
    int port = 6379;
    std::string user;
    std::string password;
    int database = 0;
    bool has_tls = false;
    std::string authority;                   // A file. If empty, the system's are trusted.
    std::chrono::milliseconds timeout{250};  // For a whole command.

    std::string Address() const;
  };

  struct Reply {
    std::optional<std::string> text;  // Of a string or a status.
    std::vector<Reply> items;
  };

  // redis[s]://[[USER]:PASSWORD@]HOST[:PORT][/DATABASE]
  static absl::StatusOr<Options> ParseUrl(std::string_view url);
  static absl::StatusOr<std::unique_ptr<Redis>> Connect(const Options& options);
  Redis(const Redis&) = delete;
  Redis& operator=(const Redis&) = delete;
  ~Redis();

  // Fails with kFailedPrecondition if the server refuses. After kUnavailable, connect anew.
  absl::StatusOr<Reply> Run(const std::vector<std::string_view>& command);

 private:
  Redis(redisContext* context, std::chrono::milliseconds timeout)
      : context_(context), timeout_(timeout) {}

  absl::Status StartTls(const Options& options);
  // These move what they can at once. False if the connection has failed.
  bool Send(std::string_view& bytes);
  bool Receive();

  redisContext* const context_;  // It connects and parses. Debian's hiredis has no TLS.
  ssl_st* tls_ = nullptr;
  const std::chrono::milliseconds timeout_;
};

}  // namespace sotd::cache
