#include "campaign/merge.hpp"

#include "cli/commands.hpp"
#include "cli/options.hpp"
#include "cli/runs.hpp"
#include "report/shortfall.hpp"
#include "report/summary.hpp"

namespace jostle {
namespace {

ExitStatus merge(const CLI::App& app) {
  std::vector<History> runs = read_histories(runs_named(list_of(app, "RUN")));
  for (History& run : runs) {
    if (const std::string why = shortfall_of(run); !why.empty() && run.fact("shortfalls").empty())
      run.facts["shortfalls"] = {
          fmt::format("in its part {}, {}", fs::canonical(run.folder).filename().string(), why)};
  }
  const auto out = text_of(app, "--out");
  NewFolder dated;
  const fs::path folder = out ? fs::path(*out) : dated.make("merged");
  merge_runs(std::move(runs), folder, print_note);
  print_note("Merged into " + folder.string());
  const History merged = read_history(folder);
  fmt::print("{}", flag_of(app, "--json") ? to_text(summary_json(merged)) + "\n" : summary_text(merged));
  // The reports come next, and they are what fails.
  if (const std::string why = shortfall_of(merged); !why.empty()) print_note("Too little was judged: " + why);
  return ExitStatus::done;
}

}  // namespace

Command add_merge(CLI::App& parent) {
  CLI::App* app =
      parent.add_subcommand("merge", "Join runs that were made apart into one, with each finding once");
  add_paths(*app, "RUN", "A run, or a folder of runs; all must have tested one build")->required();
  add_text(*app, "--out", "DIR", "A new or empty folder (default: jostle-runs/<time>-merged)");
  app->add_flag("--json", "Print the summary as one JSON object");
  app->footer("Example:\n  jostle merge machine-a machine-b --out night");
  return {app, [app] { return merge(*app); }};
}

}  // namespace jostle
