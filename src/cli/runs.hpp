// What the commands that make or read run folders share.
#pragma once

#include <CLI/CLI.hpp>

#include "campaign/campaign.hpp"
#include "campaign/history.hpp"

namespace jostle {

inline constexpr int max_jobs = 1024;

/// --time, --cases and --jobs. `each` follows "Stop" in their help.
void add_budget_options(CLI::App& app, const std::string& each);
/// The limits that were given.
Budget budget_of(const CLI::App& app);
int jobs_of(const CLI::App& app);
/// Null if it has no limit.
Json budget_to_json(const Budget& budget);
Budget budget_from_json(const Json& limits);

/// A folder in jostle-runs that is named after the time. It goes with this object if it is still empty.
class NewFolder {
 public:
  NewFolder() = default;
  NewFolder(const NewFolder&) = delete;
  NewFolder& operator=(const NewFolder&) = delete;
  ~NewFolder();

  fs::path make(std::string_view kind);

 private:
  fs::path path_;
};

/// The last such folder that was used, of any kind if `kind` is empty. Throws InputError.
fs::path latest_run_folder(std::string_view kind);

/// Each run that the paths are or directly hold, once. Throws InputError.
std::vector<fs::path> runs_named(const std::vector<std::string>& paths);

/// Throws InputError unless they are of one fuzzer.
std::vector<History> read_histories(const std::vector<fs::path>& runs);

/// Writes the page on some runs to `out`, which is an .html file or a folder, and returns the file.
fs::path write_report(const std::vector<History>& histories, const fs::path& out);
/// The same into the `folder` that holds them, or into a `NewFolder` if that one is read-only.
fs::path write_report_on(const std::vector<History>& histories, const fs::path& folder);
/// Writes the mutants of model runs as a labelled data set, and says so.
void save_mutants_of(const std::vector<fs::path>& runs, const fs::path& folder);
/// Shows it in the user's browser, if there is a desktop and a terminal.
void open_in_browser(const fs::path& page);

}  // namespace jostle
