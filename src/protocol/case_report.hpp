#pragma once

#include <optional>

#include "protocol/finding.hpp"

namespace jostle {

/// What a case was the first to reach, by signal. A signal is a kind of coverage, such as `kernels`.
using Coverage = std::map<std::string, std::vector<std::int64_t>>;

using Counters = std::map<std::string, double>;

/// What came of one case, or of several in a row that came to the same.
struct CaseReport {
  /// Why it was not judged, or empty if it was.
  std::string skipped;
  /// The id of the finding that it shows, if any.
  std::string matched;
  /// A way to recognise that finding, for `Fuzzer::learn` in every job. Null if nothing was learnt.
  Json pattern;
  /// Set if the job had not heard of the finding. It replaces the one that the run has if its pattern has
  /// more merit than every earlier one.
  std::optional<Finding> finding;
  /// A skipped case that is worth keeping, in a folder named after the reason.
  Files saved_case;

  /// What is new to the job. If any of it is new to the run too, `corpus_case`, if any, joins the corpus.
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
  /// Figures since the last report, for `Front::add_measures`. The run keeps their sum, and a timeline of its
  /// `coverage` and `faults`.
  Json measures;
  /// Entries for `Fuzzer::restore`.
  std::vector<Json> journal;
  /// The same, but each replaces the earlier entry of its name.
  std::map<std::string, Json> states;
  /// Added to the run's totals, whichever job sends them.
  Counters counters;

  JOSTLE_MESSAGE(CaseReport, skipped, matched, pattern, finding, coverage, corpus_note, index, cases,
                 deferred, is_last, measures, journal, states, counters)

  void for_each_folder(const auto& visit) {
    visit(finding ? finding->files : saved_case);
    visit(corpus_case);
  }
};

}  // namespace jostle
