#include "cache/database.h"

#include <fcntl.h>
#include <sqlite3.h>
#include <sys/file.h>
#include <unistd.h>

#include <filesystem>
#include <thread>

#include "absl/cleanup/cleanup.h"
#include "base/overloaded.h"
#include "base/status_macros.h"

namespace sotd::cache {
namespace {

constexpr std::chrono::milliseconds kPatience(2000);  // Daemons of two builds may share the file.

int Bind(sqlite3_stmt* statement, int index, const Database::Parameter& parameter) {
  return std::visit(
      Overloaded{[&](int64_t number) { return sqlite3_bind_int64(statement, index, number); },
                 [&](std::string_view bytes) {
                   return sqlite3_bind_blob64(statement, index, bytes.empty() ? "" : bytes.data(),
                                              bytes.size(), SQLITE_STATIC);
                 }},
      parameter);
}

}  // namespace

int64_t Database::Row::Int(int column) const { return sqlite3_column_int64(statement_, column); }

std::string Database::Row::Blob(int column) const {
  const auto* data = static_cast<const char*>(sqlite3_column_blob(statement_, column));
  return data == nullptr ? "" : std::string(data, sqlite3_column_bytes(statement_, column));
}

absl::StatusOr<std::unique_ptr<Database>> Database::Open(const std::string& path, bool was_locked) {
  std::unique_ptr<Database> database(new Database);
  if (sqlite3_open_v2(path.c_str(), &database->connection_,
                      SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX,
                      nullptr) != SQLITE_OK) {
    return database->LastError();
  }
  sqlite3* connection = database->connection_;
  database->SetPatience(was_locked ? std::chrono::milliseconds() : kPatience);
  database->folder_ = open(std::filesystem::path(path).parent_path().c_str(), O_RDONLY | O_CLOEXEC);
  // Whatever the file holds, only our own statements run.
  sqlite3_db_config(connection, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, nullptr);
  sqlite3_db_config(connection, SQLITE_DBCONFIG_ENABLE_VIEW, 0, nullptr);
  sqlite3_db_config(connection, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, nullptr);
  if (sqlite3_db_readonly(connection, "main") == 1) {
    return absl::UnavailableError("the file is read-only");
  }
  return database;
}

Database::~Database() {
  for (const auto& [sql, statement] : statements_) sqlite3_finalize(statement);
  sqlite3_close(connection_);
  if (folder_ >= 0) close(folder_);
}

absl::Status Database::Run(const char* sql, std::initializer_list<Parameter> parameters,
                           const std::function<void(const Row&)>& visit) {
  auto it = statements_.find(sql);
  if (it == statements_.end()) {
    sqlite3_stmt* prepared = nullptr;
    if (sqlite3_prepare_v2(connection_, sql, -1, &prepared, nullptr) != SQLITE_OK) {
      return LastError();
    }
    it = statements_.emplace(sql, prepared).first;
  }
  sqlite3_stmt* statement = it->second;
  int index = 0;
  for (const Parameter& parameter : parameters) {
    if (Bind(statement, ++index, parameter) != SQLITE_OK) return LastError();
  }
  int code = SQLITE_ROW;
  while ((code = sqlite3_step(statement)) == SQLITE_ROW) {
    if (visit) visit(Row(statement));
  }
  absl::Status status = code == SQLITE_DONE ? absl::OkStatus() : LastError();
  sqlite3_reset(statement);
  sqlite3_clear_bindings(statement);
  return status;
}

absl::StatusOr<int64_t> Database::Int(const char* sql,
                                      std::initializer_list<Parameter> parameters) {
  int64_t result = 0;
  RETURN_IF_ERROR(Run(sql, parameters, [&](const Row& row) { result = row.Int(0); }));
  return result;
}

// SQLite before 3.51.3 can lose pages if one process resets the write-ahead log just as another
// begins a checkpoint. A commit may do either, and SQLite's own lock does not cover the checkpoint.
absl::Status Database::Alone(const std::function<absl::Status()>& body) {
  const auto deadline = std::chrono::steady_clock::now() + patience_;
  while (flock(folder_, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    if (std::chrono::steady_clock::now() >= deadline) {
      SetPatience({});
      return absl::UnavailableError("database is locked");
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  const absl::Cleanup unlock = [this] { flock(folder_, LOCK_UN); };
  return body();
}

void Database::SetPatience(std::chrono::milliseconds patience) {
  patience_ = patience;
  sqlite3_busy_timeout(connection_, static_cast<int>(patience.count()));
}

absl::Status Database::EmptyLog() {
  return Alone([&] { return Run("PRAGMA wal_checkpoint(TRUNCATE)"); });
}

absl::Status Database::Transact(const std::function<absl::Status()>& body) {
  return Alone([&] {
    RETURN_IF_ERROR(Run("BEGIN IMMEDIATE"));
    absl::Status status = body();
    if (status.ok()) status = Run("COMMIT");
    if (status.ok()) SetPatience(kPatience);
    if (sqlite3_get_autocommit(connection_) == 0) status.Update(Run("ROLLBACK"));
    return status;
  });
}

void Database::LeaveUntouched() {
  sqlite3_db_config(connection_, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, nullptr);
}

absl::Status Database::LastError() {
  const char* message = sqlite3_errmsg(connection_);
  switch (sqlite3_errcode(connection_)) {
    case SQLITE_CORRUPT:
    case SQLITE_NOTADB:
    // Our statements are right, so these three mean that the tables are not ours.
    case SQLITE_ERROR:
    case SQLITE_CONSTRAINT:
    case SQLITE_MISMATCH:
      return absl::DataLossError(message);
    case SQLITE_BUSY:
      SetPatience({});
      [[fallthrough]];
    default:
      return absl::UnavailableError(message);
  }
}

}  // namespace sotd::cache
