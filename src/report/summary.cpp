#include "report/summary.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include "campaign/job.hpp"
#include "campaign/measures.hpp"
#include "report/digest.hpp"
#include "report/gallery.hpp"
#include "report/library_figures.hpp"

namespace jostle {
namespace {

/// A model may have a thousand findings, which the page shows better.
constexpr std::size_t most_seeds_listed = 10;

bool tests_model(const History& run) { return fuzzer_of(run.options) == "model"; }

Json model_figures(const History& run) {
  const Json& support = run.support;
  Json figures = run.totals.measures.is_null() ? Json{{"coverage", 0}, {"mutants", 0}, {"faults", 0}}
                                               : figures_in(run.totals.measures);
  figures.update({{"seeds", 0},
                  {"seeds_broken", count_broken_seeds(run)},
                  {"seconds", run.totals.seconds},
                  {"naturalness", run.afterword}});
  if (support.is_null()) return figures;
  for (const char* key : {"seeds", "accuracy", "method", "criterion", "coverage_name", "already_disagree"})
    figures[key] = support.at(key);
  for (const char* key : {"input", "language"}) figures[key] = support.value(key, Json());
  figures["preprocessing"] = support.at("models")[0].at("preprocessing");
  return figures;
}

std::string model_text(const History& run) {
  const Json figures = model_figures(run);
  if (run.totals.measures.is_null()) return "";
  return fmt::format("\nBroke {} of {}. Of {}, {} were faults. Coverage: {:.4g} by {}.",
                     count_broken_seeds(run), counted(figures.at("seeds"), "seed"),
                     counted(figures.at("mutants"), "mutant"), to_text(figures.at("faults")),
                     figures.at("coverage").get<double>(), figures.at("coverage_name").get<std::string>());
}

bool tests_library(const History& run) { return fuzzer_of(run.options) == "library"; }

Json library_figures(const History& run) {
  const LibraryFigures figures{run.totals};
  const Json& support = run.support;
  Json origins = Json::object();
  for (const auto& [origin, drafts] : figures.all("drafts")) {
    for (const std::string what : {"drafts", "unique", "valid"})
      origins[origin][what] = std::llround(figures.counter(fmt::format("{} {}", what, origin)));
  }
  return {{"apis_total", support.is_null() ? 0 : support.at("targets").size()},
          {"apis_covered", figures.reached("apis")},
          {"lines", figures.reached("lines")},
          {"unique_programs", figures.sum("unique")},
          {"valid_programs", figures.sum("valid")},
          {"filler", support.is_null() ? Json() : support.at("filler")},
          {"model_turns", std::llround(figures.counter("model turns"))},
          {"model_failures", std::llround(figures.counter("model failures"))},
          {"origins", origins}};
}

std::string library_text(const History& run) {
  const Json figures = library_figures(run);
  const std::string text = fmt::format("\nReached {} of {}, with {}.", to_text(figures.at("apis_covered")),
                                       counted(figures.at("apis_total"), "API"),
                                       counted(figures.at("valid_programs"), "valid program"));
  if (figures.at("model_failures") == 0) return text;
  return fmt::format("{} The model failed in {} of its {}.", text, to_text(figures.at("model_failures")),
                     counted(figures.at("model_turns"), "turn"));
}

std::string findings_text(const Digest& digest, const History& run) {
  const std::span listed =
      std::span(digest.items)
          .first(std::min(digest.items.size(), tests_model(run) ? most_seeds_listed : SIZE_MAX));
  std::size_t width = 0;
  for (const Digest::Item& item : listed) width = std::max(width, item.finding.id.size());
  std::string text = fmt::format("\n\n{:>6}  {}\n", "Cases", "Finding");
  for (const Digest::Item& item : listed) {
    text += fmt::format("{:>6}  {:<{}}  {}{}\n", item.finding.count, item.finding.id, width,
                        item.known ? "(known) " : "", one_line(item.finding.title, 90));
  }
  if (listed.size() < digest.items.size())
    text += fmt::format("{:>6}  and {} more\n", "", digest.items.size() - listed.size());
  text += fmt::format(
      "\n{}{} in {}; each has a report.md and a repro.py.\n", counted(std::ssize(digest.items), "finding"),
      run.fact("known", Json::array()).empty() ? "" : fmt::format(", {} new,", digest.new_count()),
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
  Json summary = tests_model(run)     ? model_figures(run)
                 : tests_library(run) ? library_figures(run)
                                      : Json{{"blocks", totals.blocks()}};
  if (totals.counters.contains("seconds in target"))
    summary["target_share"] = totals.counters.at("seconds in target") / totals.counters.at("seconds");
  if (run.facts.contains("cluster")) summary["cluster"] = run.fact("cluster");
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
  if (totals.blocks() > 0)
    text += fmt::format(" Reached {} of the target.", counted(totals.blocks(), "basic block"));
  if (tests_model(run)) text += model_text(run);
  if (tests_library(run)) text += library_text(run);
  const Digest digest({&run, 1});
  text += !totals.findings.empty()    ? findings_text(digest, run)
          : digest.shortfalls.empty() ? "\nNo findings.\n"
                                      : "\nToo little was judged to find anything.\n";
  return printable(text + entries_text(digest));
}

Json runs_json(std::span<const History> runs) {
  Json all = Digest(runs).to_json();
  for (const History& run : runs) {
    Json& summary = all["runs"].emplace_back(summary_json(run));
    summary.update({{"path", fs::absolute(run.folder).lexically_normal()},
                    {"fuzzer", fuzzer_of(run.options)},
                    {"target", target_label(run)},
                    {"seed", run.options.value("seed", Json())},
                    {"seconds", run.totals.seconds}});
  }
  return all;
}

}  // namespace jostle
