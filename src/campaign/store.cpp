#include "campaign/store.hpp"

#include <sqlite3.h>

#include "base/errors.hpp"
#include "base/paths.hpp"
#include "campaign/database.hpp"
#include "campaign/front.hpp"

namespace jostle {
namespace {

/// More of one reason would only fill the disk.
constexpr std::int64_t saved_cases_per_reason = 100;

constexpr const char* schema = R"(
  CREATE TABLE IF NOT EXISTS facts (key TEXT PRIMARY KEY, json TEXT NOT NULL);
  CREATE TABLE IF NOT EXISTS open_shards (first INTEGER PRIMARY KEY, next INTEGER NOT NULL, end INTEGER NOT NULL);
  CREATE TABLE IF NOT EXISTS skipped (reason TEXT PRIMARY KEY, count INTEGER NOT NULL);
  CREATE TABLE IF NOT EXISTS findings (id TEXT PRIMARY KEY, kind TEXT NOT NULL, title TEXT NOT NULL, count INTEGER NOT NULL,
                         first_case INTEGER NOT NULL, first_seconds REAL NOT NULL);
  CREATE TABLE IF NOT EXISTS severities (finding TEXT PRIMARY KEY, severity TEXT NOT NULL);
  CREATE TABLE IF NOT EXISTS patterns (finding TEXT NOT NULL, json TEXT NOT NULL, UNIQUE (finding, json));
  CREATE TABLE IF NOT EXISTS coverage (signal TEXT, key INTEGER, attempts INTEGER NOT NULL, seconds REAL NOT NULL,
                         PRIMARY KEY (signal, key)) WITHOUT ROWID;
  CREATE TABLE IF NOT EXISTS corpus (first_case INTEGER NOT NULL, note TEXT NOT NULL);
  CREATE TABLE IF NOT EXISTS journal (json TEXT NOT NULL);
  CREATE TABLE IF NOT EXISTS states (name TEXT PRIMARY KEY, json TEXT NOT NULL);
  CREATE TABLE IF NOT EXISTS timeline (attempts INTEGER PRIMARY KEY, seconds REAL NOT NULL, coverage REAL NOT NULL,
                         faults INTEGER NOT NULL);
)";

/// Removes the folders that a killed process was still writing.
void remove_unfinished(const fs::path& folder) {
  std::error_code error;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, error)) {
    const std::string name = entry.path().filename();
    if (name.starts_with('.') && name.ends_with(".tmp")) fs::remove_all(entry.path(), error);
  }
}

bool holds_only_lock(const fs::path& folder) {
  std::error_code error;
  const std::vector<fs::path> entries(fs::directory_iterator(folder, error), {});
  return entries == std::vector{folder / FolderLock::file_name};
}

}  // namespace

std::int64_t Totals::attempts() const {
  std::int64_t all = cases;
  for (const auto& [reason, count] : skipped) all += count;
  return all;
}

bool Store::holds_run(const fs::path& folder) {
  std::error_code error;
  return fs::exists(folder / database_name, error);
}

Store::Store(fs::path folder, bool resume) : folder_(std::move(folder)) {
  const auto claim = [&] {
    if (!lock_.take(folder_))
      throw InputError("{}: another Jostle process is using this run", folder_.string());
    if (resume && !holds_run(folder_)) throw InputError("{}: there is no run to resume", folder_.string());
    if (!resume && holds_run(folder_)) {
      throw InputError("{}: already holds a run; add --resume to continue it, or name another folder",
                       folder_.string());
    }
  };
  if (folder_.empty()) require_unused_folder(folder_);
  claim();
  if (resume) require_no_link_out(folder_);
  if (!resume && !holds_only_lock(folder_)) require_unused_folder(folder_);
  std::error_code unreadable;
  made_folder_ = !fs::exists(folder_, unreadable);
  create_output_folder(folder_);
  // Another process may have made the folder meanwhile.
  claim();
  try {
    open_database();
  } catch (const InputError&) {
    throw;
  } catch (const std::exception& error) {
    if (!resume || is_disk_trouble(error))
      throw SystemError("{}: {}", (folder_ / database_name).string(), error.what());
    throw damaged_database(folder_, error);
  }
  fs::create_directories(folder_ / findings_folder);
  remove_unfinished(folder_ / findings_folder);
  remove_unfinished(folder_ / corpus_folder);
  set_aside_unrecorded_findings();
}

Store::~Store() = default;

/// A process was killed between writing such a folder and committing. Its case is run again, and with
/// feedback the same fault may then get another id.
void Store::set_aside_unrecorded_findings() const {
  const std::vector<fs::path> folders(fs::directory_iterator(folder_ / findings_folder), {});
  for (const fs::path& folder : folders) {
    if (positions_.contains(folder.filename()) || !fs::exists(folder / "finding.json")) continue;
    const fs::path aside = folder_ / "unrecorded" / folder.filename();
    fs::create_directories(aside.parent_path());
    fs::remove_all(aside);
    fs::rename(folder, aside);
  }
}

void Store::abort(const std::string& cause) {
  try {
    database_->tryExec("ROLLBACK");
    set(fact::abort, cause);
  } catch (const SQLite::Exception&) {
    // A run that was under way still says that it has not ended.
  }
}

void Store::discard() {
  database_.reset();
  std::error_code error;
  fs::remove(folder_ / database_name, error);
  fs::remove(folder_ / findings_folder, error);
  lock_.release();
  if (made_folder_) fs::remove(folder_, error);
}

void Store::open_database() {
  database_ = std::make_unique<SQLite::Database>(
      (folder_ / database_name).string(), SQLite::OPEN_READWRITE | SQLite::OPEN_CREATE, busy_timeout_ms);
  SQLite::Database& database = *database_;
  check_version(database, folder_);
  // A trigger in someone else's run could change its facts after they have been checked.
  sqlite3_db_config(database.getHandle(), SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, nullptr);
  // A write-ahead log needs memory that is shared with the readers, who may be on other hosts. Spilling would
  // keep them out until the next commit.
  database.exec("PRAGMA journal_mode = DELETE; PRAGMA synchronous = NORMAL; PRAGMA cache_spill = OFF; BEGIN");
  database.exec(fmt::format("{} PRAGMA user_version = {}", schema, store_version));

  facts_ = read_facts(database);
  totals_ = read_totals(database, facts_);
  for (std::size_t position = 0; const Finding& finding : totals_.findings)
    positions_[finding.id] = position++;
  next_case_ = facts_[fact::progress].next_case;
  patterns_ = read_patterns(database);
  for (const FindingPattern& each : patterns_) merits_[each.id] = std::max(merits_[each.id], each.merit());
  for_each_row(database, "SELECT signal, key FROM coverage", [&](SQLite::Statement& row) {
    reached_[row.getColumn(0).getString()].insert(row.getColumn(1).getInt64());
  });
  for_each_row(database, "SELECT next, end FROM open_shards", [&](SQLite::Statement& row) {
    shards_[row.getColumn(1).getInt64()] = {row.getColumn(0).getInt64(), row.getColumn(1).getInt64()};
  });
}

void Store::write_fact(const std::string& key, Json value) {
  execute(*database_, "INSERT OR REPLACE INTO facts VALUES (?, ?)", key, to_text(value));
  facts_.all[key] = std::move(value);
}

std::optional<Shard> Store::new_shard(std::int64_t size, std::int64_t limit) {
  if (next_case_ >= limit) return std::nullopt;
  const Shard shard{next_case_, next_case_ + std::min(size, limit - next_case_)};
  next_case_ = shard.end;
  return shards_[shard.end] = shard;
}

void Store::close_cases(std::int64_t index, std::int64_t count) {
  for (const std::int64_t end = index + count; index < end;) {
    const auto open = shards_.upper_bound(index);
    if (open == shards_.end() || open->second.next != index)
      throw SystemError("case {} was reported out of turn", index);
    index = open->second.next = std::min(end, open->second.end);
    if (open->second.size() == 0) shards_.erase(open);
  }
}

fs::path Store::folder_of(const CorpusEntry& entry) const {
  return folder_ / corpus_folder / fmt::format("{:08}", entry.index);
}

std::vector<CorpusEntry> Store::corpus_after(std::int64_t& position, std::int64_t most) const {
  SQLite::Statement row(*database_,
                        "SELECT rowid, first_case, note FROM corpus WHERE rowid > max(?, (SELECT max(rowid) "
                        "FROM corpus) - ?) ORDER BY rowid");
  SQLite::bind(row, position, most);
  std::vector<CorpusEntry> entries;
  while (row.executeStep()) {
    position = row.getColumn(0).getInt64();
    entries.push_back({row.getColumn(1).getInt64(), Json::parse(row.getColumn(2).getString())});
  }
  return entries;
}

void Store::record_coverage(const CaseReport& report) {
  std::optional<SQLite::Statement> insert;
  for (const auto& [signal, keys] : report.coverage) {
    std::unordered_set<std::int64_t>& reached = reached_[signal];
    for (const std::int64_t key : keys) {
      if (!reached.insert(key).second) continue;
      if (!insert) insert.emplace(*database_, "INSERT INTO coverage VALUES (?, ?, ?, ?)");
      SQLite::bind(*insert, signal, key, totals_.attempts() + 1, totals_.seconds);
      insert->exec();
      insert->reset();
      ++totals_.coverage[signal];
    }
  }
  if (!insert || report.corpus_case.empty()) return;
  write_folder(folder_of(CorpusEntry{report.index}), report.corpus_case);
  if (!report.corpus_note.is_null())
    execute(*database_, "INSERT INTO corpus VALUES (?, ?)", report.index, to_text(report.corpus_note));
}

Json Store::journal() const {
  Json entries = Json::array();
  for_each_row(*database_, "SELECT json FROM journal ORDER BY rowid", [&](SQLite::Statement& row) {
    for (Json& entry : Json::parse(row.getColumn(0).getString())) entries.push_back(std::move(entry));
  });
  for_each_row(*database_, "SELECT json FROM states ORDER BY name",
               [&](SQLite::Statement& row) { entries.push_back(Json::parse(row.getColumn(0).getString())); });
  return entries;
}

void Store::record_streak(const CaseReport& report) {
  const auto count = [&](const char* name) {
    return report.counters.contains(name) ? std::llround(report.counters.at(name)) : 0;
  };
  // A program that raises is judged, but says something of the target only if its API has worked.
  if (report.skipped.empty() && count("unanswered") < report.cases) {
    totals_.losing_streak = 0;
  } else {
    totals_.losing_streak += contains(losing_reasons, report.skipped) ? report.cases : count("relapses");
  }
}

void Store::record(const CaseReport& report) {
  close_cases(report.index, report.cases);
  record_coverage(report);
  if (report.deferred) {
    shards_[report.index + 1] = {report.index, report.index + 1};
    return;
  }
  if (!report.measures.is_null())
    front_of(facts_[fact::options]).add_measures(totals_.measures, report.measures);
  if (!report.journal.empty()) execute(*database_, "INSERT INTO journal VALUES (?)", to_text(report.journal));
  for (const auto& [name, state] : report.states)
    execute(*database_, "INSERT OR REPLACE INTO states VALUES (?, ?)", name, to_text(state));
  for (const auto& [name, amount] : report.counters) totals_.counters[name] += amount;
  record_streak(report);
  if (report.skipped.empty()) {
    totals_.cases += report.cases;
    if (!report.matched.empty()) record_finding(report, totals_.seconds);
    return;
  }
  const std::int64_t skipped = totals_.skipped[report.skipped] += report.cases;
  if (skipped <= saved_cases_per_reason && !report.saved_case.empty())
    write_folder(folder_ / report.skipped / std::to_string(report.index), report.saved_case);
}

bool Store::record_pattern(const FindingPattern& learnt) {
  const auto& [id, pattern] = learnt;
  if (pattern.is_null()) return false;
  if (execute(*database_, "INSERT OR IGNORE INTO patterns VALUES (?, ?)", id, to_text(pattern)) > 0)
    patterns_.push_back(learnt);
  const Json merit = learnt.merit();
  if (merit <= merits_[id]) return false;
  merits_[id] = merit;
  return true;
}

void Store::record_finding(const CaseReport& report, double seconds) {
  const bool improves = record_pattern({report.matched, report.pattern});
  const auto position = positions_.find(report.matched);
  Finding* known = position != positions_.end() ? &totals_.findings[position->second] : nullptr;
  if (known != nullptr) {
    known->count += report.cases;
    changed_.insert(position->second);
    if (!improves || !report.finding) return;
  }
  if (!report.finding) throw SystemError("a job matched the unknown finding {}", report.matched);
  const Finding& finding = *report.finding;
  if (!is_plain_name(finding.id)) throw SystemError("a job reported a finding called '{}'", finding.id);
  write_folder(folder_of(finding), finding.files);
  execute(*database_, "INSERT OR REPLACE INTO severities VALUES (?, ?)", finding.id,
          fmt::to_string(finding.severity));
  if (known != nullptr) {
    *known = {finding.id, finding.kind, finding.title, {}, known->count, finding.severity};
    return;
  }
  execute(*database_, "INSERT INTO findings VALUES (?, ?, ?, ?, ?, ?)", finding.id, finding.kind,
          finding.title, report.cases, report.index, seconds);
  positions_[finding.id] = totals_.findings.size();
  totals_.findings.push_back({finding.id, finding.kind, finding.title, {}, report.cases, finding.severity});
}

void Store::save_measures() {
  if (totals_.measures.is_null()) return;
  set(fact::measures, totals_.measures);
  // Samples grow further apart, so that a run of days has few more than a run of minutes.
  if (totals_.seconds < 1.02 * last_sample_seconds_) return;
  last_sample_seconds_ = totals_.seconds;
  execute(*database_, "INSERT OR REPLACE INTO timeline VALUES (?, ?, ?, ?)", totals_.attempts(),
          totals_.seconds, totals_.measures.value("coverage", 0.0),
          totals_.measures.value("faults", std::int64_t{0}));
}

void Store::commit(double seconds, double cpu_seconds) {
  totals_.seconds = seconds;
  totals_.cpu_seconds = cpu_seconds;
  set(fact::progress, {totals_.cases, seconds, cpu_seconds, totals_.losing_streak, next_case_});
  SQLite::Database& database = *database_;
  for (const auto& [reason, count] : totals_.skipped)
    execute(database, "INSERT OR REPLACE INTO skipped VALUES (?, ?)", reason, count);
  for (const std::size_t position : std::exchange(changed_, {})) {
    const Finding& finding = totals_.findings[position];
    execute(database, "UPDATE findings SET kind = ?, title = ?, count = ? WHERE id = ?", finding.kind,
            finding.title, finding.count, finding.id);
  }
  save_measures();
  if (!totals_.counters.empty()) set(fact::counters, totals_.counters);
  database.exec("DELETE FROM open_shards");
  for (const auto& [end, shard] : shards_)
    execute(database, "INSERT INTO open_shards VALUES (?, ?, ?)", shard.next, shard.next, end);
  database.exec("COMMIT; BEGIN");
}

}  // namespace jostle
