#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "cache/disk_store.h"
#include "cache/entry.h"
#include "cache/lru.h"

namespace sotd::cache {

// When an entry reaches the file. A transaction costs far more than a small entry, so those that
// come by the hundred wait for the next one.
enum class Write : uint8_t { kNow, kLater };

// Bytes by key: a memory LRU in front of a file. It may forget any entry, but never alters one.
//
// Trouble with the disk costs misses and a log line. A damaged file is set aside for a new one;
// where there can be no file, the store lives in memory. Safe to call from many threads.
class Store {
 public:
  struct Options {
    absl::StatusOr<std::filesystem::path> file;  // Or why there is none.
    uint64_t memory_bytes = uint64_t{256} << 20;
    uint64_t disk_bytes = uint64_t{4} << 30;
  };

  struct Health {
    std::string problem;   // Why new entries do not reach the disk.
    uint64_t damaged = 0;  // Entries that failed their checksum, and files that were set aside.
  };

  struct Verdict {
    uint64_t sound = 0;
    uint64_t damaged = 0;
  };

  explicit Store(Options options);
  Store(const Store&) = delete;
  Store& operator=(const Store&) = delete;
  ~Store() { Flush(); }

  Bytes Find(const Key& key);
  // Returns the value, as Find would.
  Bytes Put(const Key& key, std::string value, Write when = Write::kNow);
  // Writes what is waiting, and tells the file which entries were found in memory, so that it
  // evicts others first. Tries again a file that could not be opened.
  void Flush();

  // Visits the entries of the file, oldest first, until `visit` fails. It may use the store.
  absl::Status Scan(bool with_values, const std::function<absl::Status(Record&)>& visit);
  // Fails while there is a file that cannot be used, since the store then does not speak for it.
  absl::Status CheckFile();
  // Reads the whole file, and removes what is damaged. The first also counts a file that was set
  // aside when the store was opened.
  absl::StatusOr<Verdict> Verify();
  // Removes the entries of one owner, or of all.
  absl::Status Clear(const std::optional<std::string>& owner = std::nullopt);

  UsageByShelf Measure();
  Health health() const;

 private:
  // All of these need `disk_mutex_`.
  void UpdateFile();
  void WriteEntries();
  void OpenDisk();
  void RetryFile();
  void SetAside(const absl::Status& damage);
  absl::Status Recover(absl::Status status);
  bool RemoveIfDamaged(const Key& key, const Record& record);
  void SetProblem(const std::string& problem);

  const Options options_;
  Lru memory_;

  std::mutex disk_mutex_;  // Also held to put into `memory_`, so that the two agree.
  std::unique_ptr<DiskStore> disk_;
  std::vector<DiskStore::Entry> unwritten_;
  size_t unwritten_bytes_ = 0;
  bool has_file_ = false;
  std::chrono::steady_clock::time_point next_retry_;
  uint64_t damaged_at_open_ = 0;
  std::map<std::string, uint64_t> evictions_;  // By shelf.

  mutable std::mutex health_mutex_;
  Health health_;
};

}  // namespace sotd::cache
