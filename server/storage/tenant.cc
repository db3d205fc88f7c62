#include "server/storage/tenant.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "server/limits.h"
#include "server/storage/shelves.h"

namespace sotd::server {
namespace {

// The others only make a translation quicker, and are had for less than a round trip.
bool IsPartOfBundle(const std::string& shelf) {
  return shelf == shelves::kVariants || shelf == shelves::kGraphs ||
         shelf == shelves::kReplayPlans || shelf == shelves::kNativePlans ||
         shelf == shelves::kCompileTimes;
}

cache::Write WhenToWrite(const std::string& shelf) {
  const bool are_many =
      shelf == shelves::kCode || shelf == shelves::kInferences || shelf == shelves::kKernels;
  return are_many ? cache::Write::kLater : cache::Write::kNow;
}

v1::VariantList ParseList(const std::string& bytes) {
  v1::VariantList list;
  if (!list.ParseFromString(bytes)) list.Clear();
  return list;
}

}  // namespace

absl::Status Tenant::CheckName(const std::string& name) {
  const auto is_allowed = [](char letter) {
    return absl::ascii_isalnum(letter) || letter == '_' || letter == '.' || letter == '-';
  };
  if (!name.empty() && name.size() <= 64 && std::ranges::all_of(name, is_allowed)) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError("a tenant's name must be up to 64 letters, digits, _, . or -");
}

cache::Bytes Tenant::Find(const cache::Key& key) {
  const cache::Key owned = Owned(key);
  if (cache::Bytes value = store_.Find(owned)) return value;
  if (remote_ == nullptr || !IsPartOfBundle(key.shelf)) return nullptr;
  std::optional<std::string> value = remote_->Find(owned);
  return value.has_value() ? store_.Put(owned, *std::move(value)) : nullptr;
}

cache::Bytes Tenant::Put(const cache::Key& key, std::string value) {
  cache::Bytes bytes = store_.Put(Owned(key), std::move(value), WhenToWrite(key.shelf));
  if (IsPartOfBundle(key.shelf)) Share(key, *bytes);
  return bytes;
}

void Tenant::Share(const cache::Key& key, const std::string& value) {
  if (remote_ != nullptr) remote_->Put(Owned(key), value);
}

v1::VariantList Tenant::FindList(const Digest& frame) {
  const cache::Bytes bytes = Find({shelves::kFrames, frame});
  return bytes == nullptr ? v1::VariantList() : ParseList(*bytes);
}

void Tenant::FetchList(const Digest& frame) {
  if (remote_ == nullptr) return;
  if (const auto bytes = remote_->Find(Owned({shelves::kFrames, frame}))) {
    Join(frame, ParseList(*bytes), /*moves_known=*/false);
  }
}

void Tenant::ExtendList(const Digest& frame, const v1::VariantList& added) {
  Share({shelves::kFrames, frame}, *Join(frame, added, /*moves_known=*/true));
}

absl::Status Tenant::Export(bool with_values,
                            const std::function<absl::Status(const v1::CacheEntry&)>& write) {
  store_.Flush();
  const size_t prefix = Owned({}).shelf.size();
  return store_.Scan(with_values, [&](cache::Record& record) {
    if (!cache::IsOwnedBy(record.key.shelf, owner())) return absl::OkStatus();
    const cache::Key key{record.key.shelf.substr(prefix), record.key.id};
    v1::CacheEntry entry;
    entry.set_shelf(key.shelf);
    entry.set_key(key.id);
    entry.set_size(record.size);
    entry.set_used_micros(record.used_micros);
    if (with_values && record.checksum == cache::Checksum(record.key, record.value)) {
      entry.set_checksum(cache::Checksum(key, record.value));
    }
    entry.set_value(std::move(record.value));
    return write(entry);
  });
}

bool Tenant::Import(v1::CacheEntry entry) {
  const cache::Key key{entry.shelf(), entry.key()};
  // A shelf with a slash would be another tenant's.
  if (key.shelf.empty() || !std::ranges::all_of(key.shelf, absl::ascii_islower) ||
      entry.checksum() != cache::Checksum(key, entry.value())) {
    return false;
  }
  if (key.shelf == shelves::kFrames) {
    FetchList(key.id);
    ExtendList(key.id, ParseList(entry.value()));
  } else {
    Put(key, std::move(*entry.mutable_value()));
  }
  return true;
}

void Tenant::Describe(const cache::UsageByShelf& usage, v1::StatsReply& stats) {
  stats.set_tenant(name_);
  counters_.Describe(stats);
  const auto usage_of = [&](const char* shelf) {
    const auto it = usage.find(Owned({shelf}).shelf);
    return it == usage.end() ? cache::Usage() : it->second;
  };
  // A cache's entries are those of its first shelf.
  const auto describe = [&](const char* name, std::initializer_list<const char*> its_shelves) {
    v1::StatsReply::Cache& cache = (*stats.mutable_caches())[name];
    cache.set_entries(usage_of(*its_shelves.begin()).entries);
    for (const char* shelf : its_shelves) {
      cache.set_bytes(cache.bytes() + usage_of(shelf).bytes);
      cache.set_evictions(cache.evictions() + usage_of(shelf).evictions);
    }
  };
  describe("frame", {shelves::kFrames, shelves::kVariants});
  describe("resume", {shelves::kResumeCode});
  describe("sir", {shelves::kGraphs, shelves::kReplayPlans, shelves::kNativePlans,
                   shelves::kKernels, shelves::kObjects});
  for (const auto& [shelf, used] : usage) {
    if (cache::IsOwnedBy(shelf, owner())) stats.set_evictions(stats.evictions() + used.evictions);
  }
}

cache::Key Tenant::Owned(const cache::Key& key) const {
  return {cache::ShelfOf(owner(), key.shelf), key.id};
}

cache::Bytes Tenant::Join(const Digest& frame, const v1::VariantList& added, bool moves_known) {
  const std::lock_guard lock(lists_);
  v1::VariantList list = FindList(frame);
  auto& items = *list.mutable_items();
  bool has_changed = moves_known;
  for (const v1::VariantList::Item& item : added.items()) {
    const auto known = std::find_if(items.begin(), items.end(),
                                    [&](auto& other) { return other.digest() == item.digest(); });
    if (known != items.end()) {
      if (!moves_known) continue;
      items.erase(known);
    }
    *items.Add() = item;
    has_changed = true;
  }
  if (items.size() > kMaxVariants) items.erase(items.begin(), items.end() - kMaxVariants);
  return has_changed ? Put({shelves::kFrames, frame}, CanonicalBytes(list)) : nullptr;
}

}  // namespace sotd::server
