#pragma once

#include <sys/types.h>

#include <chrono>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "server/host/descriptor.h"

namespace sotd::server {

// A program that runs at a lower priority, in a process group of its own. The group outlives
// neither this object nor the daemon, even if the daemon is killed.
class ChildProcess {
 public:
  // `command` starts with a path. The program prints to `messages`, and has each of the `files`
  // under the same Path as we do.
  static absl::StatusOr<ChildProcess> Start(std::vector<std::string> command,
                                            const Descriptor& input, const Descriptor& messages,
                                            std::span<const Descriptor> files);

  // The wait status, or nullopt if the group was killed for `limit` or `stop`. Call it once.
  std::optional<int> Await(std::chrono::milliseconds limit, const std::stop_token& stop);

 private:
  ChildProcess(pid_t pid, Descriptor lifeline) : pid_(pid), lifeline_(std::move(lifeline)) {}

  pid_t pid_;
  Descriptor lifeline_;  // The writing end of a pipe. The kernel kills the group when it is closed.
};

}  // namespace sotd::server
