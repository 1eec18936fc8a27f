// With --baseline, a failure is a finding only if the baseline does not have it too.
#pragma once

#include "protocol/case_report.hpp"
#include "protocol/options.hpp"

namespace jostle {

/// What the baseline makes of a case that fails on the target.
enum class Precedent : std::uint8_t { passes, fails, cannot_run };

enum class Novelty : std::uint8_t { regression, shared, flaky };

/// Tries a case on each side in turn, until the target has failed `failures` times or the baseline once. A
/// race that both have is so taken for a regression with a chance of 2^-failures at most.
Novelty repeat_on_both(int failures, const std::function<bool()>& target_fails,
                       const std::function<bool()>& baseline_fails);

/// The counter of the failures that the baseline has too.
inline constexpr const char* shared_failures = "shared failures";

/// A baseline that fails on everything would share every failure, so it also runs some cases that pass.
inline constexpr const char* baseline_samples = "baseline samples";
inline constexpr const char* failed_samples = "failed baseline samples";
inline bool samples_baseline(std::int64_t index) { return index < 16 || index % 64 == 0; }
inline void count_sample(CaseReport& report, bool fails) {
  report.counters[baseline_samples] += 1;
  report.counters[failed_samples] += fails ? 1 : 0;
}

/// Adds the counters above from `part` to those of `report`.
void add_baseline_counts(CaseReport& report, const CaseReport& part);

/// The options of a job, with the baseline's `target`, `python` or `binary` in place of its own. `name` is
/// the --target of the build under test in any version. Throws InputError for another kind of target.
Options baseline_options(Options options, const std::string& name);

/// Runs `open`, which starts the baseline. Whatever keeps that from starting becomes an InputError.
void open_baseline(const Options& options, const std::function<void()>& open);

/// As `OptionRules::read` and `Trust`. A Python is stored as python:PATH, since only the other paths are
/// files that a cluster is sent.
Json as_baseline(const Given& given);
std::string power_of_baseline(const std::string& word, const Circumstances& circumstances);
/// Empty if the stored value names no Python.
std::string python_of_baseline(const std::string& baseline);

}  // namespace jostle
