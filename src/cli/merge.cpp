#include "campaign/merge.hpp"

#include "cli/commands.hpp"
#include "cli/options.hpp"
#include "cli/output.hpp"
#include "cli/runs.hpp"
#include "report/shortfall.hpp"
#include "report/summary.hpp"

namespace jostle {
namespace {

const Option<Names> merged_runs =
    paths_option("RUN", "A run, or a folder of runs; all must have tested one build");

ExitStatus merge(const Options& given) {
  std::vector<History> runs = read_histories(runs_named(given[merged_runs]));
  for (History& run : runs) {
    if (const std::string why = shortfall_of(run); !why.empty() && run.facts[fact::shortfalls].empty())
      run.facts.set(fact::shortfalls,
                    {fmt::format("in its part {}, {}", fs::canonical(run.folder).filename().string(), why)});
  }
  NewFolder dated;
  const fs::path folder = folder_of_run(given, "merged", dated);
  merge_runs(std::move(runs), folder, print_note);
  print_note("Merged into " + folder.string());
  const History merged = read_history(folder);
  fmt::print("{}", given[option::json] ? to_text(summary_json(merged)) + "\n" : summary_text(merged));
  // The reports come next, and they are what fails.
  if (const std::string why = shortfall_of(merged); !why.empty()) print_note("Too little was judged: " + why);
  return ExitStatus::done;
}

}  // namespace

Command merge_command() {
  return {"merge",
          "Join runs that were made apart into one, with each finding once",
          {merged_runs, option::out.as("A new or empty folder (default: jostle-runs/<time>-merged)"),
           option::json},
          "Example:\n  jostle merge machine-a machine-b --out night",
          merge};
}

}  // namespace jostle
