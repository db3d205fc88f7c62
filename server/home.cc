#include "server/home.h"

#include <fcntl.h>
#include <link.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/un.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstring>
#include <span>
#include <thread>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/digest.h"
#include "base/status_macros.h"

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

absl::Status SystemError(const char* action, const std::filesystem::path& path) {
  return absl::UnavailableError(
      absl::StrCat("cannot ", action, " ", path.string(), ": ", std::strerror(errno)));
}

bool IsListening(const std::filesystem::path& path) {
  const Descriptor file(open(path.c_str(), O_PATH | O_CLOEXEC));
  const Descriptor probe(socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  sockaddr_un address{.sun_family = AF_UNIX};
  file.Path().copy(address.sun_path, sizeof address.sun_path - 1);
  return connect(probe.get(), reinterpret_cast<sockaddr*>(&address), sizeof address) == 0 ||
         errno == EAGAIN;
}

int FindBuildId(dl_phdr_info* program, size_t, void* id) {
  const std::array<uint32_t, 4> header = {4, 20, NT_GNU_BUILD_ID, 'G' | 'N' << 8 | 'U' << 16};
  const std::string_view start(reinterpret_cast<const char*>(header.data()), sizeof header);
  for (const auto& segment : std::span(program->dlpi_phdr, program->dlpi_phnum)) {
    if (segment.p_type != PT_NOTE) continue;
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives addresses as numbers.
    const auto* address = reinterpret_cast<const char*>(program->dlpi_addr + segment.p_vaddr);
    const std::string_view notes(address, segment.p_memsz);
    if (const size_t at = notes.find(start); at != std::string_view::npos) {
      *static_cast<std::string*>(id) = Hex(notes.substr(at + start.size(), header[1]));
    }
  }
  return 1;  // The program comes before its libraries.
}

}  // namespace

std::string BuildId() {
  std::string id;
  dl_iterate_phdr(FindBuildId, &id);
  return id;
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

absl::StatusOr<SocketClaim> SocketClaim::Acquire(const std::filesystem::path& path) {
  Descriptor folder(open(path.parent_path().c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
  if (!folder.ok()) return SystemError("open", path.parent_path());
  std::error_code ignored;
  if (const auto status = std::filesystem::symlink_status(path, ignored);
      exists(status) && !is_socket(status)) {
    return absl::InvalidArgumentError(path.string() + " exists, and is not a socket");
  }
  const std::string lock_path = path.string() + ".lock";
  Descriptor lock(open(lock_path.c_str(), O_CREAT | O_RDWR | O_NOFOLLOW | O_CLOEXEC, 0600));
  if (!lock.ok()) return SystemError("create", lock_path);

  // The holder is about to listen, or has just been killed.
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(30);
  while (flock(lock.get(), LOCK_EX | LOCK_NB) != 0) {
    if (errno != EWOULDBLOCK || std::chrono::steady_clock::now() > deadline) {
      return SystemError("lock", lock_path);
    }
    if (IsListening(path)) {
      return absl::AlreadyExistsError("a daemon already listens at " + path.string());
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  return SocketClaim(path, std::move(folder), std::move(lock));
}

SocketClaim::SocketClaim(std::filesystem::path path, Descriptor folder, Descriptor lock)
    : path_(std::move(path)), folder_(std::move(folder)), lock_(std::move(lock)) {}

std::string SocketClaim::BoundPath() const {
  return absl::StrCat(folder_.Path(), "/.sotd-", getpid());
}

std::string SocketClaim::BindAddress() const { return "unix:" + BoundPath(); }

absl::Status SocketClaim::Publish() {
  struct stat status {};
  if (stat(BoundPath().c_str(), &status) != 0 || rename(BoundPath().c_str(), path_.c_str()) != 0) {
    return SystemError("create", path_);
  }
  inode_ = status.st_ino;
  return absl::OkStatus();
}

bool SocketClaim::IsPublished() const {
  struct stat status {};
  return stat(path_.c_str(), &status) == 0 && status.st_ino == inode_;
}

void SocketClaim::Release() {
  if (IsPublished()) unlink(path_.c_str());
  lock_ = Descriptor();
}

}  // namespace sotd::server
