#include "server/host/home.h"

#include <pwd.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>

#include "server/host/system_error.h"
#include "sotd/v1/service.pb.h"

namespace sotd::server {

std::optional<std::filesystem::path> ExpandTilde(const std::string& path) {
  if (!path.starts_with('~')) return path;
  const size_t end = std::min(path.find('/'), path.size());
  const std::string user = path.substr(1, end - 1);
  const char* folder = user.empty() ? std::getenv("HOME") : nullptr;
  if (folder == nullptr) {
    const passwd* entry = user.empty() ? getpwuid(getuid()) : getpwnam(user.c_str());
    if (entry == nullptr) return std::nullopt;
    folder = entry->pw_dir;
  }
  const std::filesystem::path expanded = folder + path.substr(end);
  return expanded.is_absolute() ? std::optional(expanded) : std::nullopt;
}

absl::Status PrepareHome(const std::filesystem::path& home) {
  std::error_code ignored;
  std::filesystem::create_directories(home, ignored);
  struct stat status {};
  if (stat(home.c_str(), &status) != 0) return absl::OkStatus();
  if (status.st_uid != geteuid() && status.st_uid != 0) {
    return absl::PermissionDeniedError(home.string() + " is refused: it belongs to another user");
  }
  if ((status.st_mode & (S_IWGRP | S_IWOTH)) != 0) {
    return absl::PermissionDeniedError(home.string() +
                                       " is refused: other users can write to it (try chmod go-w)");
  }
  return absl::OkStatus();
}

std::filesystem::path StorePath(const std::filesystem::path& home) { return home / "cache.db"; }

absl::StatusOr<std::filesystem::path> UsableStorePath(const std::filesystem::path& home) {
  struct statfs disk {};
  if (statfs(home.c_str(), &disk) != 0 || access(home.c_str(), W_OK) != 0) {
    return SystemError("write to", home);
  }
  if (!v1::LocalFileSystem_IsValid(static_cast<int32_t>(disk.f_type))) {
    return absl::UnavailableError(
        home.string() +
        " is on a network disk, or on one not known to be local; set SOTD_HOME to a local folder");
  }
  return StorePath(home);
}

}  // namespace sotd::server
