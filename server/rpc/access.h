#pragma once

#include <filesystem>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace sotd::server {

// Each may do what those before it may.
enum class Role { kMonitor, kWorker, kAdmin };

struct Credentials {
  bool is_local = false;  // It came through the Unix socket, which only the daemon's user can open.
  std::optional<std::string> token;
  std::vector<std::string> certified_names;  // Of a client certificate that TLS has verified.
};

// What a caller may do. Nothing in it is secret.
struct Grant {
  static constexpr const char* kAllTenants = "*";

  std::string tenant;
  Role role = Role::kMonitor;
  std::string holder;  // For the log.

  bool spans_tenants() const { return tenant == kAllTenants; }
  // The tenant to act for, given the one that the caller asks for, if any.
  absl::StatusOr<std::string> TenantFor(const std::string& wanted) const;
  absl::Status Check(Role needed, bool needs_all_tenants) const;
};

// Who may call, by the access file, whose lines are `TENANT ROLE sha256:HEX` for a token and
// `TENANT ROLE cert:NAME`. No error quotes a token, or a line that might be one by mistake.
// Safe to call from many threads.
class Access {
 public:
  // Without a file, whoever connects is a worker of the default tenant.
  explicit Access(std::filesystem::path file) : file_(std::move(file)) {}

  // If the file cannot be read, or has a bad line, what was read last stays in force.
  absl::Status Reload();
  absl::StatusOr<Grant> Identify(const Credentials& credentials) const;

  bool is_open() const { return file_.empty(); }
  std::set<std::string> TenantNames() const;
  std::string problem() const;  // Of the last Reload.

 private:
  const std::filesystem::path file_;
  mutable std::mutex mutex_;
  std::map<std::string, Grant> grants_;  // By the last word of their line.
  std::string problem_;
};

}  // namespace sotd::server
