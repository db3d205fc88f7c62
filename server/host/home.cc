#include "server/host/home.h"

#include <pwd.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>

#include "server/host/system_error.h"

namespace sotd::server {
namespace {

// SQLite's write-ahead log needs shared memory and locks, which these do not give across hosts.
constexpr std::array<uint32_t, 9> kNetworkDisks = {
    0x6969,      // NFS
    0xFF534D42,  // CIFS
    0xFE534D42,  // SMB2
    0x00C36400,  // Ceph
    0x0BD00BD0,  // Lustre
    0x47504653,  // GPFS
    0x19830326,  // BeeGFS
    0x6B414653,  // AFS
    0x65735546,  // FUSE
};

}  // namespace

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
  if (std::ranges::count(kNetworkDisks, static_cast<uint32_t>(disk.f_type)) > 0) {
    return absl::UnavailableError(home.string() +
                                  " is on a network disk; set SOTD_HOME to a local folder");
  }
  return StorePath(home);
}

}  // namespace sotd::server
