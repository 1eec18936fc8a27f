#include "campaign/history.hpp"
#include "cli/commands.hpp"
#include "cli/options.hpp"
#include "cli/runs.hpp"

namespace jostle {
namespace {

ExitStatus report(const CLI::App& app) {
  std::vector<std::string> given = list_of(app, "RUN");
  if (given.empty()) given.push_back(latest_run_folder(""));
  std::vector<fs::path> runs;
  std::set<fs::path> seen;
  for (const std::string& path : given) {
    for (const fs::path& run : find_runs(path)) {
      if (seen.insert(fs::canonical(run)).second) runs.push_back(run);
    }
  }
  if (const auto folder = text_of(app, "--save-mutants")) save_mutants_of(runs, *folder);
  const fs::path page = write_report(runs, text_of(app, "--out").value_or(given.front()));
  fmt::print("{}\n", page.string());
  if (!flag_of(app, "--no-open")) open_in_browser(page);
  return ExitStatus::done;
}

}  // namespace

Command add_report(CLI::App& parent) {
  CLI::App* app =
      parent.add_subcommand("report", "Write one HTML page on some runs, with its plots as SVG and CSV");
  app->add_option("RUN")
      ->description("A run, or a folder of runs (default: the latest)")
      ->expected(0, -1)
      ->allow_extra_args()
      ->take_all();
  app->add_option("--out")
      ->description("An .html file, or a folder for report.html (default: the first RUN)")
      ->type_name("PATH");
  add_text(*app, "--save-mutants", "DIR", "Also write the mutants of model runs as a labelled data set");
  app->add_flag("--no-open", "Do not open the page in a browser");
  app->footer(
      "Runs that differ only in their seed are shown as repeats.\n\nExample:\n  jostle report jostle-runs/* "
      "--out all.html");
  return {app, [app] { return report(*app); }};
}

}  // namespace jostle
