#include "report/shortfall.hpp"

#include <fmt/ranges.h>

#include "base/home.hpp"
#include "campaign/job.hpp"
#include "report/library_figures.hpp"

namespace jostle {
namespace {

/// Fewer lost cases than this may be bad luck in a short run.
constexpr std::int64_t few_cases = 4;
/// Fewer missing operators than this are an ordinary gap, which the run names at its start.
constexpr std::int64_t few_operators = 3;
/// A healthy library may raise on nine programs in ten.
constexpr std::int64_t most_cases_per_answer = 20;
/// By so many a short run may fall below that.
constexpr std::int64_t chance_answers = 3;
/// A streak without an answer is no chance if, at the run's earlier rate, it should have had this many.
constexpr std::int64_t most_missed_answers = 10;
/// Programs are alike within a turn, so they raise together.
constexpr std::int64_t shortest_streak_of_programs = 30;

bool runs_programs(const History& run) { return fuzzer_of(run.options) == "library"; }

std::int64_t skipped(const History& run, std::string_view reason) {
  const auto entry = run.totals.skipped.find(std::string(reason));
  return entry != run.totals.skipped.end() ? entry->second : 0;
}

std::string unfinished_work(const History& run) {
  if (const Json parts = run.fact("shortfalls"); !parts.empty())
    return fmt::to_string(fmt::join(parts.get<std::vector<std::string>>(), "; "));
  if (const Json cause = run.fact("abort"); cause.is_string())
    return "the run did not reach its end: " + one_line(without_home(cause));
  const double idle = run.fact("cluster", Json::object()).value("seconds_without_workers", 0.0);
  if (2 * idle > run.totals.seconds && run.fact("is_complete") != true)
    return fmt::format("the cluster had no worker that answered for most of the run, which judged {}",
                       counted(run.totals.cases, "case"));
  return run.totals.attempts() == 0 ? "no case was run" : "";
}

std::string lacking_operators(const History& run) {
  if (!run.support.contains("operators_left_out")) return {};
  const std::vector<std::string> names = run.support.at("operators_left_out");
  const std::int64_t chosen = run.support.at("operators_chosen");
  if (std::ssize(names) < few_operators || 2 * std::ssize(names) <= chosen) return {};
  return fmt::format("the target refused {} of the {} of --ops as unsupported: {}", names.size(),
                     counted(chosen, "operator"), one_line(fmt::to_string(fmt::join(names, ", ")), 200));
}

std::string lost_cases(const History& run) {
  const Totals& totals = run.totals;
  if (2 * skipped(run, "unsupported") > totals.attempts())
    return fmt::format("the target refused {} of {} as unsupported", skipped(run, "unsupported"),
                       counted(totals.attempts(), "case"));
  std::int64_t lost = 0;
  for (const std::string_view reason : losing_reasons) lost += skipped(run, reason);
  // Each flaky case is a failure that went unreported, so fewer of them are too many.
  const std::int64_t flaky = skipped(run, "flaky");
  if (totals.cases == 0 || (lost >= few_cases && lost > totals.cases) ||
      (flaky >= few_cases && 3 * flaky > totals.cases)) {
    std::vector<std::string> reasons;
    reasons.reserve(totals.skipped.size());
    for (const auto& [reason, count] : totals.skipped) reasons.push_back(fmt::format("{} {}", count, reason));
    return fmt::format("{} of {} could be judged (skipped: {})", totals.cases,
                       counted(totals.attempts(), "case"), fmt::join(reasons, ", "));
  }
  return {};
}

/// A program that raises is a judged case, and so is a known crash, but neither has tested an answer.
std::string missing_answers(const History& run) {
  const Totals& totals = run.totals;
  const auto known = run.fact("known", Json::array()).get<std::set<std::string>>();
  std::int64_t failures = 0;
  std::int64_t known_stops = 0;
  for (const Finding& finding : totals.findings) {
    const bool stops = contains(std::array{"crash", "error", "timeout"}, finding.kind);
    (stops && known.contains(lower_case(finding.id)) ? known_stops : failures) += finding.count;
  }
  const LibraryFigures figures{totals};
  const std::int64_t tried =
      runs_programs(run) ? std::max(figures.sum("unique"), totals.cases) : totals.cases;
  const std::int64_t answers = runs_programs(run) ? figures.sum("valid") + failures : tried - known_stops;
  const bool is_silent = answers == 0 && (known_stops == 0 || tried > few_cases);
  if (!is_silent && (answers + chance_answers) * most_cases_per_answer >= tried) return {};
  if (!runs_programs(run))
    return fmt::format("{} of {} ended in a known crash, error or hang", known_stops, counted(tried, "case"));
  if (is_silent) return fmt::format("in {}, no call of the library returned", counted(tried, "program"));
  return fmt::format("only {} of {} were valid", figures.sum("valid"), counted(tried, "program"));
}

std::string late_silence(const History& run) {
  const std::int64_t streak = run.totals.losing_streak;
  const std::int64_t attempts = run.totals.attempts();
  const std::int64_t answers =
      runs_programs(run) ? LibraryFigures{run.totals}.sum("valid") : run.totals.cases;
  if (10 * streak < attempts || streak * answers < most_missed_answers * (attempts - streak) ||
      (runs_programs(run) && streak < shortest_streak_of_programs))
    return {};
  return fmt::format("the target stopped answering for the last {} of {}", streak, counted(attempts, "case"));
}

}  // namespace

std::string shortfall_of(const History& run) {
  for (const auto check : {unfinished_work, lacking_operators, lost_cases, missing_answers, late_silence}) {
    if (std::string why = check(run); !why.empty()) return why;
  }
  return {};
}

}  // namespace jostle
