#include "cache/disk_store.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <fstream>

#include "absl/strings/str_format.h"
#include "base/status_macros.h"

namespace sotd::cache {
namespace {

// Values have their own table, so that marking an entry as used does not rewrite it. The totals
// are kept as they change, so that nothing has to scan the file.
constexpr std::array kSchema = {
    "CREATE TABLE entries(row INTEGER PRIMARY KEY, shelf BLOB NOT NULL, id BLOB NOT NULL,"
    " size INTEGER NOT NULL, used INTEGER NOT NULL, checksum BLOB NOT NULL, UNIQUE(shelf, id))",
    "CREATE INDEX entries_by_use ON entries(used)",
    "CREATE TABLE contents(row INTEGER PRIMARY KEY, value BLOB NOT NULL)",
    "CREATE TABLE totals(shelf BLOB PRIMARY KEY, entries INTEGER NOT NULL, bytes INTEGER NOT NULL)",
};

constexpr uint64_t kBatchBytes = 4 << 20;

absl::Status CheckVersion(int64_t version) {
  if (version <= DiskStore::kFormatVersion) return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrFormat(
      "it has format %d, and this release knows format %d", version, DiskStore::kFormatVersion));
}

// Read without SQLite, which would create its side files.
int64_t VersionInHeader(const std::string& path) {
  constexpr int kVersionOffset = 60;
  std::string header(kVersionOffset + 4, '\0');
  std::ifstream(path, std::ios::binary).read(header.data(), std::ssize(header));
  if (!header.starts_with("SQLite format 3")) return 0;
  int64_t version = 0;
  for (const char byte : header.substr(kVersionOffset)) {
    version = version << 8 | static_cast<uint8_t>(byte);
  }
  return version;
}

Record RecordOf(const Database::Row& row) {
  return {.row = row.Int(0),
          .key = {row.Blob(1), row.Blob(2)},
          .size = static_cast<uint64_t>(row.Int(3)),
          .used_micros = row.Int(4),
          .checksum = row.Blob(5)};
}

}  // namespace

absl::StatusOr<std::unique_ptr<DiskStore>> DiskStore::Open(const std::string& path,
                                                           uint64_t capacity, bool was_locked) {
  RETURN_IF_ERROR(CheckVersion(VersionInHeader(path)));
  ASSIGN_OR_RETURN(std::unique_ptr<Database> database, Database::Open(path, was_locked));
  std::unique_ptr<DiskStore> store(new DiskStore(std::move(database), capacity));
  RETURN_IF_ERROR(store->Prepare());
  return store;
}

absl::Status DiskStore::Prepare() {
  // The version may have been raised in the write-ahead log alone.
  ASSIGN_OR_RETURN(const int64_t found, database_->Int("PRAGMA user_version"));
  if (found > kFormatVersion) database_->LeaveUntouched();
  RETURN_IF_ERROR(CheckVersion(found));

  if (found != kFormatVersion) RETURN_IF_ERROR(database_->Run("PRAGMA auto_vacuum = FULL"));
  for (const char* setting :
       {"PRAGMA journal_mode = WAL", "PRAGMA synchronous = NORMAL",
        "PRAGMA journal_size_limit = 4194304", "PRAGMA cell_size_check = ON"}) {
    RETURN_IF_ERROR(database_->Run(setting));
  }
  return database_->Transact([&]() -> absl::Status {
    ASSIGN_OR_RETURN(const int64_t version, database_->Int("PRAGMA user_version"));
    if (version == kFormatVersion) return Evict().status();
    for (const char* statement : kSchema) RETURN_IF_ERROR(database_->Run(statement));
    return database_->Run(absl::StrFormat("PRAGMA user_version = %d", kFormatVersion).c_str());
  });
}

absl::StatusOr<std::optional<Record>> DiskStore::Find(const Key& key) {
  std::optional<Record> record;
  RETURN_IF_ERROR(database_->Run(
      "SELECT row, shelf, id, size, used, checksum, value FROM entries LEFT JOIN contents"
      " USING (row) WHERE shelf = ? AND id = ?",
      {key.shelf, key.id}, [&](const Database::Row& row) {
        record = RecordOf(row);
        record->value = row.Blob(6);
      }));
  return record;
}

absl::StatusOr<std::vector<std::string>> DiskStore::Put(std::span<const Entry> entries) {
  std::vector<std::string> evicted;
  RETURN_IF_ERROR(database_->Transact([&]() -> absl::Status {
    for (const auto& [key, value] : entries) RETURN_IF_ERROR(Insert(key, *value));
    ASSIGN_OR_RETURN(evicted, Evict());
    return absl::OkStatus();
  }));
  return evicted;
}

absl::Status DiskStore::Insert(const Key& key, std::string_view value) {
  ASSIGN_OR_RETURN(
      const int64_t old,
      database_->Int("SELECT row FROM entries WHERE shelf = ? AND id = ?", {key.shelf, key.id}));
  if (old != 0) RETURN_IF_ERROR(Erase(old));
  if (value.size() > capacity_) return absl::OkStatus();  // It would only push out all others.
  const int64_t size = std::ssize(value);
  const std::string checksum = Checksum(key, value);
  RETURN_IF_ERROR(database_->Run("INSERT INTO entries VALUES (NULL, ?, ?, ?, ?, ?)",
                                 {key.shelf, key.id, size, Tick(), checksum}));
  RETURN_IF_ERROR(database_->Run("INSERT INTO contents VALUES (last_insert_rowid(), ?)", {value}));
  return database_->Run(
      "INSERT INTO totals VALUES (?1, 1, ?2) ON CONFLICT (shelf)"
      " DO UPDATE SET entries = entries + 1, bytes = bytes + ?2",
      {key.shelf, size});
}

absl::Status DiskStore::Touch(const std::vector<Key>& keys) {
  if (keys.empty()) return absl::OkStatus();
  return database_->Transact([&]() -> absl::Status {
    for (const Key& key : keys) {
      RETURN_IF_ERROR(database_->Run("UPDATE entries SET used = ? WHERE shelf = ? AND id = ?",
                                     {Tick(), key.shelf, key.id}));
    }
    return absl::OkStatus();
  });
}

absl::Status DiskStore::Remove(int64_t row) {
  return database_->Transact([&] { return Erase(row); });
}

absl::Status DiskStore::Clear(const std::optional<std::string>& owner) {
  RETURN_IF_ERROR(database_->Transact([&]() -> absl::Status {
    if (owner.has_value()) return EraseShelvesOf(*owner);
    RETURN_IF_ERROR(database_->Run("DELETE FROM entries"));
    RETURN_IF_ERROR(database_->Run("DELETE FROM contents"));
    return database_->Run("DELETE FROM totals");
  }));
  return database_->EmptyLog();
}

absl::StatusOr<std::vector<Record>> DiskStore::After(int64_t row, bool with_values) {
  std::vector<Record> records;
  RETURN_IF_ERROR(database_->Run(
      "SELECT row, shelf, id, size, used, checksum FROM entries WHERE row > ? ORDER BY row"
      " LIMIT 64",
      {row}, [&](const Database::Row& found) { records.push_back(RecordOf(found)); }));
  uint64_t bytes = 0;
  size_t count = 0;
  for (; count < records.size() && bytes < kBatchBytes; ++count) {
    Record& record = records[count];
    if (record.row <= row) return absl::DataLossError("the entries are out of order");
    row = record.row;
    if (with_values) RETURN_IF_ERROR(ReadValue(record));
    bytes += record.value.size();
  }
  records.resize(count);
  return records;
}

absl::StatusOr<UsageByShelf> DiskStore::Measure() {
  UsageByShelf usage;
  RETURN_IF_ERROR(
      database_->Run("SELECT shelf, entries, bytes FROM totals", {}, [&](const Database::Row& row) {
        usage[row.Blob(0)] = {static_cast<uint64_t>(row.Int(1)), static_cast<uint64_t>(row.Int(2))};
      }));
  return usage;
}

absl::Status DiskStore::Check() {
  RETURN_IF_ERROR(database_->Run("PRAGMA shrink_memory"));  // So that the pages are read again.
  std::string verdict;
  RETURN_IF_ERROR(database_->Run("PRAGMA integrity_check(1)", {},
                                 [&](const Database::Row& row) { verdict = row.Blob(0); }));
  if (verdict != "ok") return absl::DataLossError(verdict);
  return database_->Transact([&]() -> absl::Status {
    RETURN_IF_ERROR(database_->Run("DELETE FROM totals"));
    return database_->Run(
        "INSERT INTO totals SELECT shelf, count(*), sum(size) FROM entries GROUP BY shelf");
  });
}

absl::Status DiskStore::Erase(int64_t row) {
  RETURN_IF_ERROR(
      database_->Run("UPDATE totals SET entries = entries - 1, bytes = bytes - size"
                     " FROM (SELECT shelf AS its_shelf, size FROM entries WHERE row = ?)"
                     " WHERE shelf = its_shelf",
                     {row}));
  RETURN_IF_ERROR(database_->Run("DELETE FROM contents WHERE row = ?", {row}));
  return database_->Run("DELETE FROM entries WHERE row = ?", {row});
}

absl::Status DiskStore::EraseShelvesOf(const std::string& owner) {
  ASSIGN_OR_RETURN(const UsageByShelf shelves, Measure());
  for (const auto& [shelf, usage] : shelves) {
    if (!IsOwnedBy(shelf, owner)) continue;
    for (const char* statement :
         {"DELETE FROM contents WHERE row IN (SELECT row FROM entries WHERE shelf = ?)",
          "DELETE FROM entries WHERE shelf = ?", "DELETE FROM totals WHERE shelf = ?"}) {
      RETURN_IF_ERROR(database_->Run(statement, {shelf}));
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<std::string>> DiskStore::Evict() {
  ASSIGN_OR_RETURN(const int64_t page_size, database_->Int("PRAGMA page_size"));
  int64_t last = 0;
  for (std::vector<std::string> evicted;;) {
    ASSIGN_OR_RETURN(const int64_t pages, database_->Int("PRAGMA page_count"));
    ASSIGN_OR_RETURN(const int64_t free_pages, database_->Int("PRAGMA freelist_count"));
    if (static_cast<uint64_t>((pages - free_pages) * page_size) <= capacity_) return evicted;
    // It takes from the owner that has most, so one cannot push the others out of their shares.
    std::string owner;
    RETURN_IF_ERROR(
        database_->Run("SELECT substr(shelf, 1, instr(shelf, x'2f')) AS owner FROM totals"
                       " GROUP BY owner ORDER BY sum(bytes) DESC LIMIT 1",
                       {}, [&](const Database::Row& row) { owner = row.Blob(0); }));
    int64_t oldest = 0;
    RETURN_IF_ERROR(
        database_->Run("SELECT row, shelf FROM entries"
                       " WHERE substr(shelf, 1, instr(shelf, x'2f')) = ? ORDER BY used LIMIT 1",
                       {owner}, [&](const Database::Row& row) {
                         oldest = row.Int(0);
                         evicted.push_back(row.Blob(1));
                       }));
    if (oldest == 0) return evicted;
    if (oldest == last) return absl::DataLossError("the index names an entry that is not there");
    RETURN_IF_ERROR(Erase(oldest));
    last = oldest;
  }
}

absl::Status DiskStore::ReadValue(Record& record) {
  return database_->Run("SELECT value FROM contents WHERE row = ?", {record.row},
                        [&](const Database::Row& row) { record.value = row.Blob(0); });
}

int64_t DiskStore::Tick() {
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  last_tick_ = std::max<int64_t>(last_tick_ + 1, now / std::chrono::microseconds(1));
  return last_tick_;
}

}  // namespace sotd::cache
