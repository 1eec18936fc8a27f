#include "report/shortfall.hpp"

#include <fmt/ranges.h>

#include "base/home.hpp"
#include "campaign/front.hpp"

namespace jostle {
namespace {

/// Fewer lost cases than this may be bad luck in a short run.
constexpr std::int64_t few_cases = 4;
/// A healthy target may raise on nine programs in ten.
constexpr std::int64_t most_cases_per_answer = 20;
/// By so many a short run may fall below that.
constexpr std::int64_t chance_answers = 3;
/// A streak without an answer is no chance if, at the run's earlier rate, it should have had this many.
constexpr std::int64_t most_missed_answers = 10;

std::int64_t skipped(const History& run, std::string_view reason) {
  const auto entry = run.totals.skipped.find(std::string(reason));
  return entry != run.totals.skipped.end() ? entry->second : 0;
}

std::string unfinished_work(const History& run) {
  if (const std::set<std::string> parts = run.facts[fact::shortfalls]; !parts.empty())
    return fmt::to_string(fmt::join(parts, "; "));
  if (run.facts.has(fact::abort))
    return "the run did not reach its end: " + one_line(without_home(run.facts[fact::abort]));
  const double idle = run.facts[fact::cluster].seconds_without_workers;
  if (2 * idle > run.totals.seconds && !run.facts[fact::is_complete])
    return fmt::format("the cluster had no worker that answered for most of the run, which judged {}",
                       counted(run.totals.cases, "case"));
  const std::int64_t sampled = std::llround(run.totals.counter(baseline_samples));
  if (const std::int64_t failed = std::llround(run.totals.counter(failed_samples));
      failed >= few_cases && 2 * failed > sampled && run.totals.counter(shared_failures) > 0)
    return fmt::format("the baseline fails {} of {} that the target passes, so it may hide any regression",
                       failed, counted(sampled, "case"));
  return run.totals.attempts() == 0 ? "no case was run" : "";
}

}  // namespace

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

std::int64_t known_stops(const History& run) {
  const std::set<std::string> known = run.facts[fact::known];
  std::int64_t count = 0;
  for (const Finding& finding : run.totals.findings)
    count +=
        is_stop(verdict_named(finding.kind)) && known.contains(lower_case(finding.id)) ? finding.count : 0;
  return count;
}

bool has_few_answers(const History& run, std::int64_t answers, std::int64_t tried) {
  const bool is_silent = answers == 0 && (known_stops(run) == 0 || tried > few_cases);
  return is_silent || (answers + chance_answers) * most_cases_per_answer < tried;
}

std::string late_silence(const History& run, std::int64_t answers) {
  const std::int64_t streak = run.totals.losing_streak;
  const std::int64_t attempts = run.totals.attempts();
  if (10 * streak < attempts || streak * answers < most_missed_answers * (attempts - streak)) return {};
  return fmt::format("the target stopped answering for the last {} of {}", streak, counted(attempts, "case"));
}

std::string usual_shortfall(const History& run) {
  if (std::string why = lost_cases(run); !why.empty()) return why;
  const std::int64_t cases = run.totals.cases;
  if (const std::int64_t stops = known_stops(run); has_few_answers(run, cases - stops, cases))
    return fmt::format("{} of {} ended in a known crash, error or hang", stops, counted(cases, "case"));
  // A regression cannot show in a case that the baseline fails.
  if (const std::int64_t shared = std::llround(run.totals.counter(shared_failures));
      shared > 0 && has_few_answers(run, cases - shared, cases))
    return fmt::format("{} of {} failed on the baseline too", shared, counted(cases, "case"));
  return late_silence(run, cases);
}

std::string shortfall_of(const History& run) {
  const std::string why = unfinished_work(run);
  return why.empty() ? run.front().shortfall_of(run) : why;
}

}  // namespace jostle
