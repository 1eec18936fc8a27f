#include <fmt/ranges.h>
#include "campaign/known_file.hpp"
#include "cli/commands.hpp"
#include "cli/options.hpp"
#include "cli/output.hpp"
#include "cli/runs.hpp"
#include "process/interrupt.hpp"
#include "report/ci_formats.hpp"
#include "report/regression_tests.hpp"

namespace jostle {
namespace {

enum class Format : std::uint8_t { html, sarif, junit, markdown, json, pytest };
const Names format_names{"html", "sarif", "junit", "markdown", "json", "pytest"};
const Names format_extensions{".html", ".sarif", ".xml", ".md", ".json", ".py"};

/// The one that is `named`, or else that which the file's extension implies. Throws InputError.
Format format_of(const std::string& named, const fs::path& out) {
  const Names& all = named.empty() ? format_extensions : format_names;
  const auto found = std::ranges::find(all, named.empty() ? lower_case(out.extension().string()) : named);
  if (found != all.end()) return static_cast<Format>(found - all.begin());
  if (named.empty()) return Format::html;
  throw InputError("--format {}: expected one of {}", named, fmt::join(format_names, ", "));
}

OptionList report_group;

const Option<Names> reported_runs =
    paths_option("RUN", "A run, a folder of runs, or what `score` wrote (default: the latest in jostle-runs)",
                 /*is_required=*/false);
const Option<std::string> format_option(
    &report_group, "--format NAME", "{} (default: by --out, else html)",
    {.choices = among(format_names), .read = as_name, .trust = harmless, .scope = Scope::command});

std::string power_of_report(const std::string& out, const Circumstances& circumstances) {
  if (format_of(circumstances.last(format_option), out) == Format::pytest) {
    const fs::path folder = lower_case(out).ends_with(".py") ? fs::path(out).parent_path() : fs::path(out);
    return power_of_writing({out, folder / findings_folder});
  }
  const PagePaths page(out);
  if (std::string power = power_of_writing({out, page.plots}); !power.empty()) return power;
  for (const fs::path& file : {fs::path(out), page.file}) {
    if (is_other_file(file, is_report))
      return fmt::format("would replace {}, which is no report", file.string());
  }
  std::error_code error;
  const bool has_other_plots =
      !fs::exists(page.file, error) && fs::directory_iterator(page.plots, error) != fs::directory_iterator();
  return has_other_plots ? fmt::format("would write among the files in {}", page.plots.string()) : "";
}

const Option<std::string> report_path(
    &report_group, "--out PATH",
    "A file, or for html and pytest a folder (default: the first RUN for html, else standard output)",
    {.read = as_text, .trust = power_of_report, .scope = Scope::command});

/// Has the run count these as known, in place of those that it was given. What it learnt of an entry stays.
void replace_known(History& run, const std::vector<KnownEntry>& entries) {
  std::map<std::string, KnownState> states;
  for (const Acceptance& entry : run.facts[fact::accepted]) {
    if (KnownState& state = states[entry.id]; state != KnownState::fails) state = entry.state;
  }
  std::set<std::string> ids;
  std::vector<Acceptance> accepted;
  for (const KnownEntry& entry : entries) {
    ids.insert(entry.id);
    accepted.push_back(entry.as_acceptance(states[entry.id]));
  }
  run.facts.set(fact::known, ids);
  run.facts.set(fact::accepted, accepted);
}

std::string text_in(Format format, std::vector<History>& runs) {
  for (History& run : runs) hide_words(run);
  if (format == Format::json) return to_json_report(runs);
  const Digest digest(runs);
  if (format == Format::sarif) return to_sarif(digest);
  return format == Format::junit ? to_junit(digest) : to_markdown(digest);
}

ExitStatus report(const Options& given) {
  stop_at_once();
  const Format format = format_of(given[format_option], given[report_path]);
  const std::optional<std::string> out = given.find(report_path);
  Names named = given[reported_runs];
  if (named.empty()) named = {latest_run_folder("", /*or_result=*/true)};
  const fs::path first = named.front();
  const auto has_result = [](const std::string& path) { return author_of(path) != nullptr; };
  std::vector<fs::path> results;
  std::ranges::copy_if(named, std::back_inserter(results), has_result);
  std::erase_if(named, has_result);
  if (!results.empty() && !named.empty() && format != Format::html)
    print_note(fmt::format("{} is no run, and is left out; report on it alone", results.front().string()));
  const std::vector<fs::path> folders = runs_named(named);
  std::vector<History> runs = format == Format::html ? read_histories(folders) : std::vector<History>();
  if (runs.empty()) std::ranges::transform(folders, std::back_inserter(runs), read_history);
  if (const auto file = given.find(option::known)) {
    std::vector<KnownEntry> entries = read_known_file(*file);
    std::erase_if(entries, [](const KnownEntry& entry) { return entry.id.empty(); });
    for (History& run : runs) replace_known(run, entries);
  }
  const auto report_text = [&] {
    return runs.empty() ? author_of(results.front())
                              ->text_of_results(results, format_names[static_cast<std::size_t>(format)])
                        : text_in(format, runs);
  };
  for (const Front* front : fronts()) {
    front->on_report(given, folders);
    for (History& run : runs) front->annotate(run, given);
  }

  if (format == Format::html) {
    const fs::path page = out ? write_report(runs, *out, results) : write_report_on(runs, first, results);
    fmt::print("{}\n", printable(page.string()));
    if (!given[option::no_open]) open_in_browser(page);
  } else if (format == Format::pytest && !runs.empty()) {
    if (!out) throw InputError("--format pytest needs --out, a folder among your tests");
    fmt::print("{}\n", printable(write_regression_tests(Digest(runs), *out).string()));
  } else if (out) {
    if (std::error_code error; fs::exists(*out, error) && !fs::is_regular_file(*out, error))
      throw InputError("--out {}: not a file; leave it out to print the report", *out);
    create_output_folder(fs::absolute(*out).parent_path());
    const std::string text = report_text();
    const Uninterrupted whole;
    write_file(*out, text);
  } else {
    fmt::print("{}", report_text());
  }
  return ExitStatus::done;
}

}  // namespace

Command report_command() {
  return with_parts(
      {"report",
       "Report on some runs: as a page, for CI, or as regression tests",
       {reported_runs, report_group,
        option::known.as("The findings that do not count as new (default: those that the run was given)"),
        option::no_open},
       "On the page, runs that differ only in their seed are shown as repeats.\n\nExamples:\n"
       "  jostle report jostle-runs/* --out all.html\n"
       "  jostle report --format sarif --out jostle.sarif\n"
       "  jostle report --format pytest --out tests/jostle",
       report});
}

}  // namespace jostle
