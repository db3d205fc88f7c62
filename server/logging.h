#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "server/settings.h"

namespace sotd::server {

// One line of ASCII, for a text that may quote a request. Other bytes become \xNN.
std::string Printable(std::string_view text, size_t longest = 2000);

// Sends spdlog's and gRPC's lines to a rotated file in the home, or else beside the socket, and to
// stderr unless the daemon is detached. Returns the file's path.
std::filesystem::path StartLogging(const Settings& settings);

// While it lasts, this thread's lines carry the id of a request.
class RequestScope {
 public:
  static std::string NewId();
  static const std::string& CurrentId();  // Empty outside a scope.

  explicit RequestScope(std::string id);
  RequestScope(const RequestScope&) = delete;
  RequestScope& operator=(const RequestScope&) = delete;
  ~RequestScope();

 private:
  const std::string id_;
  const std::string* const outer_;
};

}  // namespace sotd::server
