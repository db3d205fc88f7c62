#pragma once

#include <string>

namespace sotd::server {

// While it lasts, this thread's log lines carry the id of a request.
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
