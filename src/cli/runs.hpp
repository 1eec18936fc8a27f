// What the commands that make or read run folders share.
#pragma once

#include "base/errors.hpp"
#include "campaign/history.hpp"

namespace jostle {

/// The limits that were given.
Budget budget_of(const Options& given);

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
fs::path latest_run_folder(std::string_view kind, bool or_result = false);

/// The front that `has_result_in` the folder, or null.
const Front* author_of(const fs::path& folder);

/// That of --out, or else with --resume the latest of this `kind`, or else the `dated` one.
fs::path folder_of_run(const Options& given, std::string_view kind, NewFolder& dated);
/// Says how to go on after an interrupt.
ExitStatus stopped_in(const fs::path& folder);

/// Each run that the paths are or directly hold, once. Throws InputError.
std::vector<fs::path> runs_named(const std::vector<std::string>& paths);

/// Throws InputError unless they are of one fuzzer.
std::vector<History> read_histories(const std::vector<fs::path>& runs);

/// Writes the page on some runs, and any `results` that have one author, to `out`, which is an .html file or
/// a folder, and returns the file.
fs::path write_report(const std::vector<History>& histories, const fs::path& out,
                      const std::vector<fs::path>& results = {});
/// The same into the `folder` that holds them, or into a `NewFolder` if that one is read-only.
fs::path write_report_on(const std::vector<History>& histories, const fs::path& folder,
                         const std::vector<fs::path>& results = {});
/// Shows it in the user's browser, if there is a desktop and a terminal.
void open_in_browser(const fs::path& page);

}  // namespace jostle
