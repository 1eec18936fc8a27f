#include "campaign/database.hpp"

#include <sqlite3.h>

namespace jostle {

Snapshot::Snapshot(const fs::path& folder) {
  try {
    open(folder / database_name, SQLite::OPEN_READONLY, folder);
  } catch (const SQLite::Exception& error) {
    if (!contains(std::array{SQLITE_READONLY, SQLITE_CANTOPEN, SQLITE_IOERR}, error.getErrorCode())) throw;
    // SQLite must write to undo a commit that was cut short, or to open a database that has a write-ahead
    // log.
    copy_ = std::make_unique<Scratch>();
    for (const std::string suffix : {"-journal", "-wal", ""}) {
      const std::string name = database_name + suffix;
      if (suffix.empty() || fs::exists(folder / name))
        write_file(copy_->path() / name, read_file(folder / name));
    }
    open(copy_->path() / database_name, SQLite::OPEN_READWRITE, folder);
  }
}

void Snapshot::open(const fs::path& file, int mode, const fs::path& folder) {
  database_ = std::make_unique<SQLite::Database>(file.string(), mode, busy_timeout_ms);
  database_->exec("BEGIN");
  check_version(*database_, folder);
}

void check_version(SQLite::Database& database, const fs::path& folder) {
  const int version = database.execAndGet("PRAGMA user_version");
  if (version > store_version)
    throw InputError("{}: the run has format {}, from a later release of Jostle; this one reads up to {}",
                     folder.string(), version, store_version);
  if (version == 0 && database.execAndGet("SELECT count(*) FROM sqlite_master").getInt() > 0)
    throw InputError("{}: some other program's database", (folder / database_name).string());
}

void check_version(const fs::path& folder) try {
  if (Store::holds_run(folder)) const Snapshot checked(folder);
} catch (const SQLite::Exception&) {
  // Its findings are still of use.
}

bool is_disk_trouble(const std::exception& error) {
  const auto* own = dynamic_cast<const SQLite::Exception*>(&error);
  return own != nullptr && (own->getErrorCode() == SQLITE_FULL || own->getErrorCode() == SQLITE_IOERR);
}

InputError damaged_database(const fs::path& folder, const std::exception& cause) {
  return InputError("{}: not a run's database, or a damaged one: {}", (folder / database_name).string(),
                    cause.what());
}

Facts read_facts(SQLite::Database& database) {
  Facts facts;
  for_each_row(database, "SELECT key, json FROM facts", [&](SQLite::Statement& row) {
    facts.all[row.getColumn(0).getString()] = Json::parse(row.getColumn(1).getString());
  });
  return facts;
}

FindingPatterns read_patterns(SQLite::Database& database) {
  FindingPatterns patterns;
  for_each_row(database, "SELECT finding, json FROM patterns ORDER BY rowid", [&](SQLite::Statement& row) {
    patterns.push_back({row.getColumn(0).getString(), Json::parse(row.getColumn(1).getString())});
  });
  return patterns;
}

Totals read_totals(SQLite::Database& database, const Facts& facts) {
  const RunProgress progress = facts[fact::progress];
  Totals totals{.cases = progress.cases,
                .seconds = progress.seconds,
                .cpu_seconds = progress.cpu_seconds,
                .measures = facts[fact::measures],
                .counters = facts[fact::counters],
                .losing_streak = progress.losing_streak};
  const auto read_counts = [&](const char* sql, std::map<std::string, std::int64_t>& counts) {
    for_each_row(database, sql, [&](SQLite::Statement& row) {
      counts[row.getColumn(0).getString()] = row.getColumn(1).getInt64();
    });
  };
  read_counts("SELECT reason, count FROM skipped", totals.skipped);
  if (database.tableExists("coverage"))
    read_counts("SELECT signal, count(*) FROM coverage GROUP BY signal", totals.coverage);
  for_each_row(database, "SELECT id, kind, title, count FROM findings ORDER BY rowid",
               [&](SQLite::Statement& row) {
                 totals.findings.push_back({row.getColumn(0).getString(),
                                            row.getColumn(1).getString(),
                                            row.getColumn(2).getString(),
                                            {},
                                            row.getColumn(3).getInt64()});
               });
  std::map<std::string, Severity> severities;
  if (database.tableExists("severities")) {
    for_each_row(database, "SELECT finding, severity FROM severities", [&](SQLite::Statement& row) {
      severities[row.getColumn(0).getString()] = severity_named(row.getColumn(1).getString());
    });
  }
  for (Finding& finding : totals.findings) {
    if (severities.contains(finding.id)) finding.severity = severities.at(finding.id);
    if (!is_plain_name(finding.id)) throw std::runtime_error("a finding's id is no folder's name");
  }
  return totals;
}

}  // namespace jostle
