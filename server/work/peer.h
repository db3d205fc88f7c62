#pragma once

#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace sotd::server {

// The worker at the other end of a stream. Each call fails once it has left or stalled.
template <typename Request, typename Reply>
class Peer {
 public:
  virtual ~Peer() = default;
  virtual absl::StatusOr<Request> Receive() = 0;
  virtual absl::Status Send(const Reply& reply) = 0;
  virtual absl::Status CheckPresent() = 0;
};

}  // namespace sotd::server
