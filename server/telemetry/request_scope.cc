#include "server/telemetry/request_scope.h"

#include <atomic>
#include <random>
#include <utility>

#include "absl/strings/str_format.h"

namespace sotd::server {
namespace {

thread_local const std::string* current_request = nullptr;

}  // namespace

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
