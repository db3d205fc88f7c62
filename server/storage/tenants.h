#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "cache/remote.h"
#include "cache/store.h"
#include "server/storage/tenant.h"

namespace sotd::server {

// The tenants, and the store and the remote cache that they divide among them.
// Safe to call from many threads.
class Tenants {
 public:
  Tenants(cache::Store::Options store, std::string build,
          const std::optional<cache::Remote::Options>& remote = std::nullopt);

  cache::Store& store() { return store_; }
  cache::Remote* remote() { return remote_.get(); }  // Null without replicas.
  const std::string& build() const { return build_; }

  // The tenant lasts as long as this object.
  absl::StatusOr<Tenant*> Named(const std::string& name);
  bool Has(const std::string& name);
  std::vector<Tenant*> All();

  // Removes the entries of one tenant, or of all, from the remote cache too. Returns how many.
  absl::StatusOr<uint64_t> Clear(const Tenant* tenant);

 private:
  cache::Store store_;
  const std::unique_ptr<cache::Remote> remote_;
  const std::string build_;
  std::mutex mutex_;
  std::map<std::string, Tenant> by_name_;
};

}  // namespace sotd::server
