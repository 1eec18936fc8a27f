// What the writer and the readers of run.db share.
#pragma once

#include <SQLiteCpp/SQLiteCpp.h>
#include <SQLiteCpp/VariadicBind.h>
#include "base/errors.hpp"
#include "campaign/store.hpp"
#include "process/scratch.hpp"

namespace jostle {

inline constexpr int store_version = 1;
inline constexpr const char* database_name = "run.db";
/// How long a reader waits for a commit, and a commit for the readers.
inline constexpr int busy_timeout_ms = 60'000;

/// A run's database at one moment. It needs no right to write there, and the run may be going on.
class Snapshot {
 public:
  /// Throws InputError for a database of a later release or of another program, or SQLite's own exception.
  explicit Snapshot(const fs::path& folder);

  SQLite::Database& database() { return *database_; }

 private:
  void open(const fs::path& file, int mode, const fs::path& folder);

  std::unique_ptr<Scratch> copy_;
  std::unique_ptr<SQLite::Database> database_;
};

template <class... Values>
int execute(SQLite::Database& database, const char* sql, const Values&... values) {
  SQLite::Statement statement(database, sql);
  SQLite::bind(statement, values...);
  return statement.exec();
}

template <class Read>
void for_each_row(SQLite::Database& database, const char* sql, Read read) {
  for (SQLite::Statement row(database, sql); row.executeStep();) read(row);
}

/// Throws InputError for a database of a later release, or of another program.
void check_version(SQLite::Database& database, const fs::path& folder);
/// The same for the run in `folder`. A database that cannot be read passes.
void check_version(const fs::path& folder);
/// Whether SQLite failed for the disk's sake, and not for the file's.
bool is_disk_trouble(const std::exception& error);
InputError damaged_database(const fs::path& folder, const std::exception& cause);

Facts read_facts(SQLite::Database& database);
Totals read_totals(SQLite::Database& database, const Facts& facts);
/// In the order of discovery.
FindingPatterns read_patterns(SQLite::Database& database);

}  // namespace jostle
