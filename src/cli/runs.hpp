// What the commands that make or read run folders share.
#pragma once

#include <CLI/CLI.hpp>

#include "campaign/campaign.hpp"
#include "campaign/history.hpp"

namespace jostle {

/// --time, --cases and --jobs. `each` follows "Stop" in their help.
void add_budget_options(CLI::App& app, const std::string& each);
/// The limits that were given.
Budget budget_of(const CLI::App& app);
int jobs_of(const CLI::App& app);
/// Null if it has no limit.
Json budget_to_json(const Budget& budget);
Budget budget_from_json(const Json& limits);

/// A folder in jostle-runs that is named after the time and the `kind`, and does not exist yet.
fs::path new_run_folder(std::string_view kind);
/// The last such folder that was used, of any kind if `kind` is empty. Throws InputError.
fs::path latest_run_folder(std::string_view kind);

/// What was `given` now, or else when the run last started, or else the `fallback`.
Json remembered(Store& store, const std::string& key, const Json& given, const Json& fallback);

/// Fuzzes until the run's budget is spent or the process is interrupted, showing progress. A run that has
/// begun keeps its options, and its budget unless another is given.
void continue_run(Store& store, const Json& options, const Budget& budget, int jobs);

/// Throws InputError unless they are of one fuzzer.
std::vector<History> read_histories(const std::vector<fs::path>& runs);

/// Writes the page on `runs` to `out`, which is an .html file or a folder, and returns the file.
fs::path write_report(const std::vector<fs::path>& runs, const fs::path& out);
/// Writes the mutants of model runs as a labelled data set, and says so.
void save_mutants_of(const std::vector<fs::path>& runs, const fs::path& folder);
/// Shows it in the user's browser, if there is a desktop and a terminal.
void open_in_browser(const fs::path& page);

}  // namespace jostle
