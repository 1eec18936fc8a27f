#pragma once

#include "campaign/front.hpp"
#include "campaign/history.hpp"
#include "campaign/store.hpp"
#include "report/page.hpp"

namespace jostle {

const Front& compiler_front();

// Its parts, each in a file of its own.

/// --target, and what chooses its build.
OptionList target_options();
/// As `Front::complete`.
Options for_compiler_job(Options given);

Command generate_command();
Command check_command();
Command reduce_command();
Command code_coverage_command();

Replayer make_compiler_replayer(const Options& given, const Record& first);
/// As `Front::release_test`.
ReleaseTest compiler_release_test(const Options& given, const fs::path& path, const Record* record);
/// Where the models of a --corpus have what the run's findings need. Throws InputError.
Occurrences find_occurrences(const History& run, const Names& corpus);
/// As `Front::releases_of`.
std::string releases_of_target(const std::string& build_name);
const Comparison& comparison_of_strategies();
/// The option of `compare` that names them.
const OptionEntry& strategies_option();

/// The page on one run of `fuzz compiler`, or several.
Page compiler_page(const std::vector<History>& runs);

/// The signals whose keys are basic blocks of the target.
inline constexpr std::array<std::string_view, 3> block_signals{"optimizer", "kernels", "other"};

inline std::int64_t blocks_reached(const Totals& totals) {
  std::int64_t all = 0;
  for (const auto& [signal, count] : totals.coverage) all += contains(block_signals, signal) ? count : 0;
  return all;
}

}  // namespace jostle
