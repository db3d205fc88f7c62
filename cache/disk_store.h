#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "cache/database.h"
#include "cache/entry.h"

namespace sotd::cache {

// The entries of one SQLite file. After a crash each is whole or absent.
//
// For one thread at a time; other processes may use the same file. Errors are those of Database.
class DiskStore {
 public:
  static constexpr int64_t kFormatVersion = 1;
  static constexpr const char* kInMemory = ":memory:";

  struct Entry {
    Key key;
    Bytes value;
  };

  // Fails with kFailedPrecondition, and writes nothing, if the file has a newer format.
  static absl::StatusOr<std::unique_ptr<DiskStore>> Open(const std::string& path, uint64_t capacity,
                                                         bool was_locked = false);

  // The value is not checked against its checksum.
  absl::StatusOr<std::optional<Record>> Find(const Key& key);
  // Evicts the least recently used entries until the file fits its capacity. Returns their shelves.
  absl::StatusOr<std::vector<std::string>> Put(std::span<const Entry> entries);
  // Marks entries as used, in this order.
  absl::Status Touch(const std::vector<Key>& keys);
  absl::Status Remove(int64_t row);
  absl::Status Clear(const std::optional<std::string>& owner);

  // A few entries that follow `row`. None at the end.
  absl::StatusOr<std::vector<Record>> After(int64_t row, bool with_values);
  absl::StatusOr<UsageByShelf> Measure();
  // Checks the file's own structure, and counts the entries anew.
  absl::Status Check();

 private:
  DiskStore(std::unique_ptr<Database> database, uint64_t capacity)
      : database_(std::move(database)), capacity_(capacity) {}

  absl::Status Prepare();
  absl::Status Insert(const Key& key, std::string_view value);
  absl::Status Erase(int64_t row);
  absl::Status EraseShelvesOf(const std::string& owner);
  absl::StatusOr<std::vector<std::string>> Evict();
  absl::Status ReadValue(Record& record);
  int64_t Tick();

  const std::unique_ptr<Database> database_;
  const uint64_t capacity_;
  int64_t last_tick_ = 0;
};

}  // namespace sotd::cache
