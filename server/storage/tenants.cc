#include "server/storage/tenants.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "server/limits.h"

namespace sotd::server {

Tenants::Tenants(cache::Store::Options store, std::string build,
                 const std::optional<cache::Remote::Options>& remote)
    : store_(std::move(store)),
      remote_(remote.has_value() ? std::make_unique<cache::Remote>(*remote) : nullptr),
      build_(std::move(build)) {
  Named(Tenant::kDefault).IgnoreError();
  for (const auto& [shelf, usage] : store_.Measure()) {
    if (usage.entries > 0) Named(cache::OwnerOf(shelf)).IgnoreError();
  }
}

absl::StatusOr<Tenant*> Tenants::Named(const std::string& name) {
  RETURN_IF_ERROR(Tenant::CheckName(name));
  const std::lock_guard lock(mutex_);
  if (by_name_.size() >= kMaxTenants && !by_name_.contains(name)) {
    return absl::ResourceExhaustedError(absl::StrCat("the limit on tenants is ", kMaxTenants));
  }
  return &by_name_.try_emplace(name, name, store_, remote_.get(), build_).first->second;
}

bool Tenants::Has(const std::string& name) {
  const std::lock_guard lock(mutex_);
  return by_name_.contains(name);
}

std::vector<Tenant*> Tenants::All() {
  const std::lock_guard lock(mutex_);
  std::vector<Tenant*> all;
  for (auto& [name, tenant] : by_name_) all.push_back(&tenant);
  return all;
}

absl::StatusOr<uint64_t> Tenants::Clear(const Tenant* tenant) {
  const auto owner = tenant == nullptr ? std::nullopt : std::optional(tenant->owner());
  uint64_t entries = 0;
  for (const auto& [shelf, usage] : store_.Measure()) {
    if (cache::IsOwnedBy(shelf, owner)) entries += usage.entries;
  }
  // The remote cache goes first, since the store would fill up from it again.
  const absl::Status shared = remote_ == nullptr ? absl::OkStatus() : remote_->Clear(owner);
  RETURN_IF_ERROR(store_.Clear(owner));
  if (shared.ok()) return entries;
  return absl::InternalError(
      absl::StrCat("the store is cleared, but not the remote cache: ", shared.message()));
}

}  // namespace sotd::server
