#pragma once

#include <cerrno>
#include <cstring>
#include <filesystem>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"

namespace sotd::server {

// For the system call that has just failed.
inline absl::Status SystemError(const char* action, const std::filesystem::path& path) {
  return absl::UnavailableError(
      absl::StrCat("cannot ", action, " ", path.string(), ": ", std::strerror(errno)));
}

}  // namespace sotd::server
