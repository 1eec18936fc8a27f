#include "report/summary.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include "campaign/front.hpp"
#include "report/digest.hpp"
#include "setup/releases.hpp"

namespace jostle {
namespace {

constexpr std::size_t most_listed = 10;

std::string findings_text(const Digest& digest, const History& run) {
  const std::span listed = std::span(digest.items).first(std::min(digest.items.size(), most_listed));
  std::size_t width = 0;
  for (const Digest::Item& item : listed) width = std::max(width, item.finding.id.size());
  std::string text = fmt::format("\n{:<8}  {:>6}  {}\n", "Severity", "Cases", "Finding");
  for (const Digest::Item& item : listed) {
    text +=
        fmt::format("{:<8}  {:>6}  {:<{}}  {}{}\n", item.finding.severity, item.finding.count,
                    item.finding.id, width, item.known ? "(known) " : "", one_line(item.finding.title, 100));
    if (item.occurs())
      text += fmt::format("{:18}in {}\n", "", one_line(item.occurrences_in_words().front(), 120));
  }
  if (listed.size() < digest.items.size())
    text += fmt::format("{:18}and {} more\n", "", digest.items.size() - listed.size());
  text += fmt::format("\n{}{} in {}; each has a report.md and a repro.py.\n",
                      counted(std::ssize(digest.items), "finding"),
                      run.facts[fact::known].empty() ? "" : fmt::format(", {} new,", digest.new_count()),
                      (run.folder / findings_folder).string());
  return text + fmt::format("`jostle report {}` shows them on one page.\n", run.folder.string());
}

std::string entries_text(const Digest& digest) {
  std::string text;
  for (const auto& [heading, entries] :
       {std::pair{"Known, but no longer failing; remove from the list", &digest.fixed},
        {"Known, not seen in this run, and not replayed", &digest.unseen}}) {
    if (!entries->empty()) text += fmt::format("\n{}:\n", heading);
    for (const Acceptance& entry : *entries)
      text += fmt::format("  {}\n", one_line(entry.id + " " + entry.link, 2000));
  }
  return text;
}

}  // namespace

Json summary_json(const History& run) {
  const Totals& totals = run.totals;
  Json summary = run.front().figures_of(run);
  if (totals.counters.contains("seconds in target"))
    summary["target_share"] = totals.counters.at("seconds in target") / totals.counters.at("seconds");
  if (run.facts.has(fact::cluster)) summary["cluster"] = run.facts[fact::cluster];
  for (const Build& baseline : run.build.baselines) summary["baseline"] = baseline.title();
  summary.update(Digest({&run, 1}).to_json());
  return summary;
}

std::string summary_text(const History& run) {
  const Totals& totals = run.totals;
  std::string text = fmt::format("\nJudged {} in {:.0f} s ({:.0f} CPU-seconds).",
                                 counted(totals.cases, "case"), totals.seconds, totals.cpu_seconds);
  std::vector<std::string> reasons;
  reasons.reserve(totals.skipped.size());
  for (const auto& [reason, count] : totals.skipped) reasons.push_back(fmt::format("{} {}", count, reason));
  if (!reasons.empty()) text += fmt::format(" Skipped: {}.", fmt::join(reasons, ", "));
  text += run.front().summary_of(run);
  const Digest digest({&run, 1});
  const bool is_blind = totals.findings.empty() && !digest.shortfalls.empty();
  text += fmt::format("\n{}{}{}.\n", totals.findings.empty() ? "" : "\n", digest.headline(),
                      is_blind ? " to find anything" : "");
  for (const std::string& remark : digest.remarks()) text += remark + "\n";
  if (!totals.findings.empty()) text += findings_text(digest, run);
  return printable(text + entries_text(digest));
}

std::string advice_on_releases(const History& run) {
  if (std::ranges::all_of(Digest({&run, 1}).items,
                          [](const Digest::Item& item) { return item.releases.has_value(); }))
    return {};
  for (const Build& build : run.build.each()) {
    const std::string environment = run.front().releases_of(build.name);
    if (environment.empty() || !is_older(build.version, newest_known_release(environment))) continue;
    return printable(fmt::format(
        "{} is not the newest release. `jostle bisect {}` tells which findings are still there.\n",
        build.title(), run.folder.string()));
  }
  return {};
}

Json runs_json(std::span<const History> runs) {
  Json all = Digest(runs).to_json();
  for (const History& run : runs) {
    Json& summary = all["runs"].emplace_back(summary_json(run));
    summary.update({{"path", fs::absolute(run.folder).lexically_normal()},
                    {"fuzzer", run.options[option::fuzzer]},
                    {"target", run.target()},
                    {"seed", run.options.json(option::seed)},
                    {"seconds", run.totals.seconds}});
  }
  return all;
}

}  // namespace jostle
