#pragma once

#include <sys/types.h>

#include <filesystem>
#include <string>

#include "absl/status/statusor.h"
#include "server/host/descriptor.h"

namespace sotd::server {

// The sole right to listen at a path, of any length. A lock file beside the socket holds it, so it
// ends with the process.
class SocketClaim {
 public:
  // Fails with kAlreadyExists once another daemon listens there.
  static absl::StatusOr<SocketClaim> Acquire(const std::filesystem::path& path);

  // Replaces the text of the lock file, where workers can read it.
  void Describe(const std::string& text) const;
  // The server binds to a name of its own, so that it never removes a successor's socket.
  std::string BindAddress() const;
  // Moves the bound socket to where workers look for it.
  absl::Status Publish();
  // False if the socket has been deleted, perhaps with the whole home.
  bool IsPublished() const;
  // Makes way for the next daemon.
  void Release();

 private:
  SocketClaim(std::filesystem::path path, Descriptor folder, Descriptor lock);
  std::string BoundPath() const;

  std::filesystem::path path_;
  Descriptor folder_;
  Descriptor lock_;
  ino_t inode_ = 0;
};

}  // namespace sotd::server
