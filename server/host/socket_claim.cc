#include "server/host/socket_claim.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <chrono>
#include <thread>
#include <tuple>
#include <utility>

#include "absl/strings/str_cat.h"
#include "server/host/system_error.h"

namespace sotd::server {
namespace {

bool IsListening(const std::filesystem::path& path) {
  const Descriptor file(open(path.c_str(), O_PATH | O_CLOEXEC));
  const Descriptor probe(socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  sockaddr_un address{.sun_family = AF_UNIX};
  file.Path().copy(address.sun_path, sizeof address.sun_path - 1);
  return connect(probe.get(), reinterpret_cast<sockaddr*>(&address), sizeof address) == 0 ||
         errno == EAGAIN;
}

}  // namespace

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

void SocketClaim::Describe(const std::string& text) const {
  std::ignore = pwrite(lock_.get(), text.data(), text.size(), 0);
  std::ignore = ftruncate(lock_.get(), std::ssize(text));
}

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
