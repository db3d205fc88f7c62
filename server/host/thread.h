#pragma once

#include <pthread.h>

#include <functional>
#include <memory>
#include <optional>

#include "absl/status/statusor.h"

namespace sotd::server {

// A thread with a stack deep enough for the simulator and the compiler, which recurse.
// The destructor joins it.
class Thread {
 public:
  static absl::StatusOr<std::unique_ptr<Thread>> Start(std::function<void()> body);
  Thread(const Thread&) = delete;
  Thread& operator=(const Thread&) = delete;
  ~Thread();

 private:
  explicit Thread(std::function<void()> body) : body_(std::move(body)) {}

  const std::function<void()> body_;
  std::optional<pthread_t> handle_;
};

}  // namespace sotd::server
