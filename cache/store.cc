#include "cache/store.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <system_error>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/digest.h"
#include "base/status_macros.h"

namespace sotd::cache {
namespace {

constexpr size_t kMostUnwrittenBytes = 256 << 10;

}  // namespace

// A quarter of the memory is left for a database that has to stand in for the file.
Store::Store(Options options)
    : options_(std::move(options)), memory_(options_.memory_bytes / 4 * 3) {
  OpenDisk();
  damaged_at_open_ = health().damaged;
}

Bytes Store::Find(const Key& key) {
  if (Bytes value = memory_.Find(key)) return value;
  const std::lock_guard lock(disk_mutex_);
  if (Bytes value = memory_.Find(key)) return value;
  const auto waiting =
      std::find_if(unwritten_.rbegin(), unwritten_.rend(),
                   [&](const DiskStore::Entry& entry) { return entry.key == key; });
  if (waiting != unwritten_.rend()) return waiting->value;
  absl::StatusOr<std::optional<Record>> found = disk_->Find(key);
  if (!Recover(found.status()).ok()) return nullptr;
  std::optional<Record>& record = *found;
  if (!record.has_value() || RemoveIfDamaged(key, *record)) return nullptr;
  auto value = std::make_shared<const std::string>(std::move(record->value));
  memory_.Put(key, value);
  if (memory_.Find(key) == nullptr) Recover(disk_->Touch({key})).IgnoreError();
  return value;
}

Bytes Store::Put(const Key& key, std::string value, Write when) {
  value.shrink_to_fit();
  auto bytes = std::make_shared<const std::string>(std::move(value));
  const std::lock_guard lock(disk_mutex_);
  memory_.Put(key, bytes);
  unwritten_.push_back({key, bytes});
  unwritten_bytes_ += key.id.size() + bytes->size();
  if (when == Write::kNow || unwritten_bytes_ > kMostUnwrittenBytes) UpdateFile();
  return bytes;
}

void Store::Flush() {
  const std::lock_guard lock(disk_mutex_);
  UpdateFile();
}

void Store::UpdateFile() {
  RetryFile();
  const absl::Status status = disk_->Touch(memory_.TakeFound());
  if (absl::IsDataLoss(status)) Recover(status).IgnoreError();
  WriteEntries();
}

void Store::WriteEntries() {
  if (unwritten_.empty()) return;
  const std::vector<DiskStore::Entry> entries = std::exchange(unwritten_, {});
  unwritten_bytes_ = 0;
  absl::StatusOr<std::vector<std::string>> evicted = disk_->Put(entries);
  // A full disk is logged once, as the store's problem.
  if (absl::IsDataLoss(evicted.status())) {
    Recover(evicted.status()).IgnoreError();
    evicted = disk_->Put(entries);
  }
  if (has_file_) {
    SetProblem(evicted.ok() ? ""
                            : absl::StrCat("cannot write to ", options_.file->string(), ": ",
                                           evicted.status().message()));
  }
  if (evicted.ok()) {
    for (const std::string& shelf : *evicted) ++evictions_[shelf];
  }
}

absl::Status Store::Scan(bool with_values, const std::function<absl::Status(Record&)>& visit) {
  for (int64_t row = 0;;) {
    std::unique_lock lock(disk_mutex_);
    WriteEntries();
    absl::StatusOr<std::vector<Record>> records = disk_->After(row, with_values);
    RETURN_IF_ERROR(Recover(records.status()));
    lock.unlock();
    if (records->empty()) return absl::OkStatus();
    row = records->back().row;
    for (Record& record : *records) RETURN_IF_ERROR(visit(record));
  }
}

absl::Status Store::CheckFile() {
  const std::lock_guard lock(disk_mutex_);
  return has_file_ || !options_.file.ok() ? absl::OkStatus()
                                          : absl::FailedPreconditionError(health().problem);
}

absl::StatusOr<Store::Verdict> Store::Verify() {
  std::unique_lock lock(disk_mutex_);
  absl::Status status = Recover(disk_->Check());
  Verdict verdict{.damaged = std::exchange(damaged_at_open_, 0)};
  lock.unlock();
  if (status.ok()) {
    status = Scan(/*with_values=*/true, [&](const Record& record) {
      const std::lock_guard record_lock(disk_mutex_);
      ++(RemoveIfDamaged(record.key, record) ? verdict.damaged : verdict.sound);
      return absl::OkStatus();
    });
  }
  if (absl::IsDataLoss(status)) return Verdict{.damaged = 1};
  RETURN_IF_ERROR(status);
  return verdict;
}

absl::Status Store::Clear(const std::optional<std::string>& owner) {
  const std::lock_guard lock(disk_mutex_);
  WriteEntries();
  memory_.Clear(owner);
  const absl::Status status = Recover(disk_->Clear(owner));
  return absl::IsDataLoss(status) ? absl::OkStatus() : status;  // The new file is empty.
}

UsageByShelf Store::Measure() {
  const std::lock_guard lock(disk_mutex_);
  WriteEntries();
  absl::StatusOr<UsageByShelf> measured = disk_->Measure();
  UsageByShelf usage = Recover(measured.status()).ok() ? *std::move(measured) : UsageByShelf();
  for (const auto& [shelf, count] : evictions_) usage[shelf].evictions = count;
  return usage;
}

Store::Health Store::health() const {
  const std::lock_guard lock(health_mutex_);
  return health_;
}

void Store::OpenDisk() {
  absl::StatusOr<std::unique_ptr<DiskStore>> disk;
  if (options_.file.ok()) {
    disk = DiskStore::Open(*options_.file, options_.disk_bytes);
    if (absl::IsDataLoss(disk.status())) {
      SetAside(disk.status());
      disk = DiskStore::Open(*options_.file, options_.disk_bytes);
    }
  }
  has_file_ = disk.ok();
  if (!has_file_) {
    SetProblem(options_.file.ok() ? absl::StrCat("cannot use ", options_.file->string(), ": ",
                                                 disk.status().message())
                                  : std::string(options_.file.status().message()));
    disk = DiskStore::Open(DiskStore::kInMemory, options_.memory_bytes / 4);
  }
  disk_ = std::move(disk).value();
}

void Store::RetryFile() {
  const auto now = std::chrono::steady_clock::now();
  if (has_file_ || !options_.file.ok() || now < next_retry_) return;
  next_retry_ = now + std::chrono::seconds(1);
  auto disk = DiskStore::Open(*options_.file, options_.disk_bytes, /*was_locked=*/true);
  if (!disk.ok()) return;
  disk_ = *std::move(disk);
  has_file_ = true;
  SetProblem("");
}

void Store::SetAside(const absl::Status& damage) {
  const std::string file = options_.file->string();
  spdlog::warn("{} is damaged ({}); it is now {}.damaged", file, std::string(damage.message()),
               file);
  std::error_code ignored;  // The open that follows reports what is left in the way.
  std::filesystem::rename(file, file + ".damaged", ignored);
  std::filesystem::remove(file + "-wal", ignored);
  std::filesystem::remove(file + "-shm", ignored);
  const std::lock_guard lock(health_mutex_);
  ++health_.damaged;
}

absl::Status Store::Recover(absl::Status status) {
  if (absl::IsDataLoss(status) && has_file_) {
    disk_.reset();
    SetAside(status);
    OpenDisk();
  } else if (!status.ok()) {
    spdlog::warn("the store failed: {}", std::string(status.message()));
  }
  return status;
}

bool Store::RemoveIfDamaged(const Key& key, const Record& record) {
  if (record.checksum == Checksum(key, record.value)) return false;
  spdlog::warn("entry {} fails its checksum, and is removed", Hex(key.id));
  Recover(disk_->Remove(record.row)).IgnoreError();
  const std::lock_guard lock(health_mutex_);
  ++health_.damaged;
  return true;
}

void Store::SetProblem(const std::string& problem) {
  const std::lock_guard lock(health_mutex_);
  if (problem != health_.problem && !problem.empty()) {
    spdlog::warn("entries are kept in memory only: {}", problem);
  }
  health_.problem = problem;
}

}  // namespace sotd::cache
