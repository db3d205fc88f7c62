#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace sotd::cache {

struct Key {
  std::string shelf;  // A short name. Entries are counted by it.
  std::string id;

  friend auto operator<=>(const Key&, const Key&) = default;
};

// A shelf may have an owner, whose name comes before a slash. The others' owner is empty.
std::string ShelfOf(const std::string& owner, const std::string& name);
std::string OwnerOf(const std::string& shelf);
// Nullopt stands for every owner.
bool IsOwnedBy(const std::string& shelf, const std::optional<std::string>& owner);

// Shared, so that a hit copies nothing. Null is a miss.
using Bytes = std::shared_ptr<const std::string>;

// An entry as it is stored.
struct Record {
  int64_t row = 0;
  Key key;
  uint64_t size = 0;
  int64_t used_micros = 0;
  std::string checksum;
  std::string value;
};

struct Usage {
  uint64_t entries = 0;
  uint64_t bytes = 0;
  uint64_t evictions = 0;  // Since the store was opened.
};

using UsageByShelf = std::map<std::string, Usage>;

// Covers the key too, so that a damaged index cannot lead to another entry's value.
std::string Checksum(const Key& key, std::string_view value);

}  // namespace sotd::cache
