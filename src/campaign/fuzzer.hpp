#pragma once

#include "campaign/finding.hpp"
#include "process/channel.hpp"

namespace jostle {

/// What a case was the first to reach, by signal. A signal is a kind of coverage, such as `kernels`.
using Coverage = std::map<std::string, std::vector<std::int64_t>>;

/// The signals whose keys are basic blocks of the target.
inline constexpr std::array<std::string_view, 3> block_signals{"optimizer", "kernels", "other"};

using Counters = std::map<std::string, double>;

/// What came of one case, or of several in a row that came to the same.
struct CaseReport {
  /// Why it was not judged, or empty if it was.
  std::string skipped;
  /// The id of the finding that it shows, if any.
  std::string matched;
  /// A way to recognise that finding, for `Fuzzer::learn` in every job. Null if nothing was learnt.
  Json pattern;
  /// Set if the job had not heard of the finding. It replaces the one that the run has if its pattern has a
  /// `merit`, which is a list of numbers, above that of every earlier one.
  std::optional<Finding> finding;
  /// A skipped case that is worth keeping, in a folder named after the reason.
  Files saved_case;

  /// What is new to the job. If any of it is new to the run too, `corpus_case` joins the corpus.
  Coverage coverage;
  Files corpus_case;
  /// For `Fuzzer::adopt` in every job. Null if the case is only to be stored.
  Json corpus_note;

  /// The first of the `cases`. The job fills it in for the fuzzer.
  std::int64_t index = 0;
  std::int64_t cases = 1;
  /// Whether the case is to be run again by a job that `leads`. Nothing else of the report but its coverage
  /// counts then.
  bool deferred = false;
  /// Whether the fuzzer has nothing more to try, which ends its job.
  bool is_last = false;
  /// A model's figures since its last report, for `add_measures`. The run keeps their sum, and a timeline of
  /// its `coverage` and `faults`.
  Json measures;
  /// Entries for `Fuzzer::restore`.
  std::vector<Json> journal;
  /// The same, but each replaces the earlier entry of its name.
  std::map<std::string, Json> states;
  /// Added to the run's totals, whichever job sends them.
  Counters counters;
};

Message to_message(const CaseReport& report);
CaseReport to_case_report(const Message& message);

/// A job's line to the main process during a case.
class Supervisor {
 public:
  virtual ~Supervisor() = default;

  /// Has `Fuzzer::learn` called at once for what other jobs have found since the shard began.
  virtual void catch_up() = 0;
  /// Leaves the case with the main process, which saves it if the job dies before reporting.
  virtual void deposit(const Files& files) = 0;
  /// Whether every earlier case has been settled, and the job has heard what they showed. A fuzzer whose
  /// findings must not depend on the number of jobs leaves new failures to a job that leads.
  virtual bool leads() const = 0;
};

/// What a kind of fuzzing gives a campaign. It lives in a job.
class Fuzzer {
 public:
  virtual ~Fuzzer() = default;

  /// Hears of a finding of the run, through a `CaseReport::pattern`.
  virtual void learn(const std::string& id, const Json& pattern) = 0;
  /// Hears of a case in the run's corpus. That happens only between shards.
  virtual void adopt(const Files& /*files*/, const Json& /*note*/) {}
  /// Takes up a run that another job began, from its `measures` and its `journal`.
  virtual void restore(const Json& /*measures*/, const Json& /*journal*/) {}
  /// Runs the case `index`, and perhaps more of those before `end`.
  virtual CaseReport run_cases(std::int64_t index, std::int64_t end, Supervisor& supervisor) = 0;
  /// The case as a folder, without running it. Empty if it depends on those before it.
  virtual Files case_at(std::int64_t /*index*/) { return {}; }
};

/// Answers the requests `case`, `restore` and `shards`. Shards get one reply for each report, and this
/// returns the last.
Message serve_fuzzer_request(Fuzzer& fuzzer, const Message& request, Channel& main);

}  // namespace jostle
