#pragma once

#include <chrono>
#include <cstdint>
#include <stop_token>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "cache/entry.h"

namespace sotd::server {

// The system's C++ compiler. It runs in a child process, so nothing it does can harm the daemon.
struct Toolchain {
  std::string name;  // A program on PATH, or a path. If empty, the usual names are tried.
  std::chrono::milliseconds time_limit;
  uint32_t memory_mb = 0;  // Of each of its processes. Zero is no limit.

  // The program's path, or kFailedPrecondition. It may be installed while the daemon runs.
  // For another kind of `machine` than ours, such as "aarch64", that is a cross compiler.
  absl::StatusOr<std::string> Find(const std::string& machine = "") const;

  // Differs for another program, and after an upgrade. Empty if there is none.
  std::string Identity(const std::string& machine = "") const;

  // The bytes of an object file. An error quotes what the compiler printed.
  absl::StatusOr<std::string> Compile(const std::string& source,
                                      const std::vector<std::string>& flags,
                                      const std::stop_token& stop,
                                      const std::string& machine = "") const;
  // The bytes of a shared object that has those symbols, and only what they need of the objects.
  absl::StatusOr<std::string> Link(const std::vector<cache::Bytes>& objects,
                                   const std::vector<std::string>& symbols,
                                   const std::stop_token& stop,
                                   const std::string& machine = "") const;
};

}  // namespace sotd::server
