#include <fmt/ranges.h>
#include "campaign/known_file.hpp"
#include "cli/commands.hpp"
#include "cli/options.hpp"
#include "cli/runs.hpp"
#include "process/interrupt.hpp"
#include "report/ci_formats.hpp"
#include "report/regression_tests.hpp"

namespace jostle {
namespace {

/// Has the run count these as known, in place of those that it was given. What it learnt of an entry stays.
void replace_known(History& run, const std::vector<KnownEntry>& entries) {
  std::map<std::string, Json> states;
  for (const Json& entry : run.fact("accepted", Json::array())) {
    if (Json& state = states[entry.at("id")]; state != "fails") state = entry.at("state");
  }
  run.facts["known"] = run.facts["accepted"] = Json::array();
  for (const KnownEntry& entry : entries) {
    run.facts["known"].push_back(entry.id);
    run.facts["accepted"].push_back(entry.as_fact(states.emplace(entry.id, "other").first->second));
  }
}

std::string format_of(const CLI::App& app) {
  static const std::map<std::string, std::string> by_extension{
      {".sarif", "sarif"}, {".xml", "junit"}, {".md", "markdown"}, {".json", "json"}, {".py", "pytest"}};
  const auto implied =
      by_extension.find(lower_case(fs::path(text_of(app, "--out").value_or("")).extension().string()));
  std::string format =
      lower_case(text_of(app, "--format").value_or(implied != by_extension.end() ? implied->second : "html"));
  if (!contains(report_formats, format))
    throw InputError("--format {}: expected one of {}", format, fmt::join(report_formats, ", "));
  return format;
}

std::string text_in(const std::string& format, std::vector<History>& runs) {
  for (History& run : runs) hide_words(run);
  if (format == "json") return to_json_report(runs);
  const Digest digest(runs);
  if (format == "sarif") return to_sarif(digest);
  return format == "junit" ? to_junit(digest) : to_markdown(digest);
}

ExitStatus report(const CLI::App& app) {
  stop_at_once();
  const std::string format = format_of(app);
  const auto out = text_of(app, "--out");
  if (out == "") throw InputError("--out is empty");
  std::vector<std::string> given = list_of(app, "RUN");
  if (given.empty()) given.push_back(latest_run_folder(""));
  const std::vector<fs::path> folders = runs_named(given);
  std::vector<History> runs = format == "html" ? read_histories(folders) : std::vector<History>();
  if (runs.empty()) std::ranges::transform(folders, std::back_inserter(runs), read_history);
  if (const auto file = text_of(app, "--known")) {
    std::vector<KnownEntry> entries = read_known_file(*file);
    std::erase_if(entries, [](const KnownEntry& entry) { return entry.id.empty(); });
    for (History& run : runs) replace_known(run, entries);
  }
  if (const auto folder = text_of(app, "--save-mutants")) save_mutants_of(folders, *folder);

  if (format == "html") {
    const fs::path page = out ? write_report(runs, *out) : write_report_on(runs, given.front());
    fmt::print("{}\n", printable(page.string()));
    if (!flag_of(app, "--no-open")) open_in_browser(page);
  } else if (format == "pytest") {
    if (!out) throw InputError("--format pytest needs --out, a folder among your tests");
    fmt::print("{}\n", printable(write_regression_tests(Digest(runs), *out).string()));
  } else if (out) {
    if (std::error_code error; fs::exists(*out, error) && !fs::is_regular_file(*out, error))
      throw InputError("--out {}: not a file; leave it out to print the report", *out);
    create_output_folder(fs::absolute(*out).parent_path());
    const std::string text = text_in(format, runs);
    const Uninterrupted whole;
    write_file(*out, text);
  } else {
    fmt::print("{}", text_in(format, runs));
  }
  return ExitStatus::done;
}

}  // namespace

Command add_report(CLI::App& parent) {
  CLI::App* app =
      parent.add_subcommand("report", "Report on some runs: as a page, for CI, or as regression tests");
  add_paths(*app, "RUN", "A run, or a folder of runs (default: the latest)");
  add_text(*app, "--format", "NAME",
           "html, sarif, junit, markdown, json or pytest (default: by --out, else html)");
  add_text(*app, "--out", "PATH",
           "A file, or for html and pytest a folder (default: the first RUN for html, else standard output)");
  add_text(*app, "--known", "FILE",
           "The findings that do not count as new (default: those that the run was given)");
  add_text(*app, "--save-mutants", "DIR", "Also write the mutants of model runs as a labelled data set");
  app->add_flag("--no-open", "Do not open the page in a browser");
  app->footer(
      "On the page, runs that differ only in their seed are shown as repeats.\n\nExamples:\n"
      "  jostle report jostle-runs/* --out all.html\n"
      "  jostle report --format sarif --out jostle.sarif\n"
      "  jostle report --format pytest --out tests/jostle");
  return {app, [app] { return report(*app); }};
}

}  // namespace jostle
