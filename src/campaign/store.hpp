// A run is a folder: run.db, findings/<id>/, corpus/<case>/, and a folder of saved cases for some reasons of
// skipping. A finding's files are in place before the database names it, and the database only moves from one
// consistent state to the next, so the process may be killed at any moment.
#pragma once

#include <memory>
#include <set>
#include <unordered_set>

#include "campaign/facts.hpp"
#include "process/folder_lock.hpp"
#include "protocol/case_report.hpp"
#include "protocol/shard.hpp"

namespace SQLite {  // NOLINT(readability-identifier-naming)
class Database;
}

namespace jostle {

inline constexpr const char* corpus_folder = "corpus";
inline constexpr const char* findings_folder = "findings";

/// The reasons for skipping a case that was meant to be judged. The others are the generator's own.
inline constexpr std::array<std::string_view, 5> losing_reasons{"unsupported", "inconclusive", "flaky",
                                                                "unconfirmed", "internal"};

struct Totals {
  /// Cases that were run and judged.
  std::int64_t cases = 0;
  std::map<std::string, std::int64_t> skipped;
  /// In the order of discovery.
  std::vector<Finding> findings;
  double seconds = 0;
  double cpu_seconds = 0;
  /// How much each signal has reached.
  std::map<std::string, std::int64_t> coverage;
  /// The sum of every `CaseReport::measures`.
  Json measures;
  /// The sums of every `CaseReport::counters`.
  Counters counters;
  /// The cases that the target has lost since it last answered one.
  std::int64_t losing_streak = 0;

  std::int64_t attempts() const;
  /// Each is 0 for a name that no case has reported.
  double counter(const std::string& name) const { return counters.contains(name) ? counters.at(name) : 0; }
  std::int64_t reached(const std::string& signal) const {
    return coverage.contains(signal) ? coverage.at(signal) : 0;
  }
};

/// A case of the corpus that jobs are to hear of.
struct CorpusEntry {
  std::int64_t index;
  Json note;
};

struct History;

class Store {
 public:
  /// Starts a run in a new or empty folder, or opens the one that is there. Either way it stays locked
  /// against other processes. Throws InputError.
  Store(fs::path folder, bool resume);
  Store(const Store&) = delete;
  Store& operator=(const Store&) = delete;
  ~Store();

  static bool holds_run(const fs::path& folder);
  const fs::path& folder() const { return folder_; }
  fs::path folder_of(const Finding& finding) const { return folder_ / findings_folder / finding.id; }

  template <class Value>
  bool has(const Fact<Value>& fact) const {
    return facts_.has(fact);
  }
  /// Empty if it was never set.
  template <class Value>
  Value operator[](const Fact<Value>& fact) const {
    return facts_[fact];
  }
  template <class Value>
  void set(const Fact<Value>& fact, const std::type_identity_t<Value>& value) {
    write_fact(fact.key, value);
  }
  template <class Value>
  void clear(const Fact<Value>& fact) {
    write_fact(fact.key, nullptr);
  }

  const Totals& totals() const { return totals_; }
  /// In the order of discovery.
  const FindingPatterns& patterns() const { return patterns_; }

  /// The `most` latest entries after `position`, which it advances, oldest first.
  std::vector<CorpusEntry> corpus_after(std::int64_t& position, std::int64_t most) const;
  fs::path folder_of(const CorpusEntry& entry) const;
  /// The entries of every `CaseReport::journal` in order, and then the latest `states`.
  Json journal() const;

  /// The shards that were begun and not finished, by their ends.
  const std::map<std::int64_t, Shard>& open_shards() const { return shards_; }
  /// How many cases have been put in shards.
  std::int64_t cases_begun() const { return next_case_; }
  /// The next `size` cases that no shard has had, up to `limit`. Nothing if none is left.
  std::optional<Shard> new_shard(std::int64_t size, std::int64_t limit);
  /// Counts the report's cases, which must be the next of an open shard.
  void record(const CaseReport& report);
  /// Adds another run, as if it had followed this one. `ids` renames its findings.
  void append(History run, const std::map<std::string, std::string>& ids);
  /// Makes everything so far durable.
  void commit(double seconds, double cpu_seconds);
  void commit() { commit(totals_.seconds, totals_.cpu_seconds); }
  /// Drops what is not committed, and notes as `abort` why the run stopped, if the disk allows. The store
  /// must not be used afterwards.
  void abort(const std::string& cause);
  /// Removes a run that has recorded nothing. The store must not be used afterwards.
  void discard();

 private:
  void open_database();
  void write_fact(const std::string& key, Json value);
  void set_aside_unrecorded_findings() const;
  void close_cases(std::int64_t index, std::int64_t count);
  void record_coverage(const CaseReport& report);
  void record_streak(const CaseReport& report);
  /// Whether it has more merit than the finding's other patterns.
  bool record_pattern(const FindingPattern& learnt);
  void record_finding(const CaseReport& report, double seconds);
  void save_measures();

  fs::path folder_;
  bool made_folder_ = false;
  FolderLock lock_;
  std::unique_ptr<SQLite::Database> database_;
  Facts facts_;
  Totals totals_;
  /// In `totals_.findings`, by id.
  std::map<std::string, std::size_t> positions_;
  FindingPatterns patterns_;
  /// The highest, by finding.
  std::map<std::string, Json> merits_;
  /// By signal.
  std::map<std::string, std::unordered_set<std::int64_t>> reached_;
  std::map<std::int64_t, Shard> shards_;
  std::int64_t next_case_ = 0;
  /// The positions in `totals_.findings` of those that have changed since the last commit.
  std::set<std::size_t> changed_;
  double last_sample_seconds_ = 0;
};

}  // namespace jostle
