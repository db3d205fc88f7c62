#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <variant>

#include "absl/status/statusor.h"

struct sqlite3;
struct sqlite3_stmt;

namespace sotd::cache {

// One SQLite connection, for one thread at a time. A damaged file gives kDataLoss, and any other
// trouble, such as a full disk, kUnavailable.
class Database {
 public:
  using Parameter = std::variant<int64_t, std::string_view>;  // Strings are bound as blobs.

  class Row {
   public:
    explicit Row(sqlite3_stmt* statement) : statement_(statement) {}
    int64_t Int(int column) const;
    std::string Blob(int column) const;

   private:
    sqlite3_stmt* statement_;
  };

  // It waits a little for another process's lock, but not again until a write has succeeded.
  // `was_locked` says that an earlier connection has done that waiting.
  static absl::StatusOr<std::unique_ptr<Database>> Open(const std::string& path,
                                                        bool was_locked = false);
  Database(const Database&) = delete;
  Database& operator=(const Database&) = delete;
  ~Database();

  // Runs one statement, which stays prepared, and calls `visit` on each row.
  absl::Status Run(const char* sql, std::initializer_list<Parameter> parameters = {},
                   const std::function<void(const Row&)>& visit = nullptr);
  // The first column of the last row, or zero.
  absl::StatusOr<int64_t> Int(const char* sql, std::initializer_list<Parameter> parameters = {});
  // All of `body`'s writes happen, or none.
  absl::Status Transact(const std::function<absl::Status()>& body);
  absl::Status EmptyLog();

  // Closing will then not fold the write-ahead log into the file.
  void LeaveUntouched();

 private:
  Database() = default;
  absl::Status Alone(const std::function<absl::Status()>& body);
  void SetPatience(std::chrono::milliseconds patience);
  absl::Status LastError();

  sqlite3* connection_ = nullptr;
  int folder_ = -1;  // Writers lock it.
  std::chrono::milliseconds patience_{};
  std::map<std::string, sqlite3_stmt*, std::less<>> statements_;
};

}  // namespace sotd::cache
