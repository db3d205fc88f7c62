#pragma once

#include <functional>
#include <mutex>
#include <string>

#include "absl/status/status.h"
#include "base/digest.h"
#include "cache/remote.h"
#include "cache/store.h"
#include "server/telemetry/counters.h"
#include "sotd/v1/service.pb.h"
#include "sotd/v1/stored.pb.h"

namespace sotd::server {

// One tenant's entries and counters. A request reaches the store through this alone, so no key
// that it can name is another tenant's. Safe to call from many threads.
class Tenant {
 public:
  static constexpr const char* kDefault = "default";

  static absl::Status CheckName(const std::string& name);

  // `remote` may be null. It and `store` must outlive the tenant.
  Tenant(std::string name, cache::Store& store, cache::Remote* remote, std::string build)
      : name_(std::move(name)), store_(store), remote_(remote), build_(std::move(build)) {}

  const std::string& name() const { return name_; }
  std::string owner() const { return name_ == kDefault ? "" : name_; }  // Of its shelves.
  cache::Remote* remote() { return remote_; }
  const std::string& build() const { return build_; }  // The daemon's.
  Counters& counters() { return counters_; }
  // Names a piece of work, apart from the same work of other tenants. Begins with JobKey("").
  std::string JobKey(const Digest& id) const { return name_ + "/" + id; }

  // These go through to the remote cache, for the parts of a bundle.
  cache::Bytes Find(const cache::Key& key);
  cache::Bytes Put(const cache::Key& key, std::string value);
  // For an entry of the store that the remote cache may have lost.
  void Share(const cache::Key& key, const std::string& value);

  // A frame's list of variants is the one entry that changes. Replicas keep a copy each.
  v1::VariantList FindList(const Digest& frame);
  void FetchList(const Digest& frame);
  void ExtendList(const Digest& frame, const v1::VariantList& added);

  // An exported entry names no tenant, so any can import it.
  absl::Status Export(bool with_values,
                      const std::function<absl::Status(const v1::CacheEntry&)>& write);
  // Returns false if the entry is damaged. A list of variants joins the one that is there.
  bool Import(v1::CacheEntry entry);

  // `usage` is the whole store's.
  void Describe(const cache::UsageByShelf& usage, v1::StatsReply& stats);

 private:
  cache::Key Owned(const cache::Key& key) const;
  cache::Bytes Join(const Digest& frame, const v1::VariantList& added, bool moves_known);

  const std::string name_;
  cache::Store& store_;
  cache::Remote* const remote_;
  const std::string build_;
  Counters counters_;
  std::mutex lists_;  // Held to change one.
};

}  // namespace sotd::server
