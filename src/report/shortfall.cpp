#include "report/shortfall.hpp"

#include <fmt/ranges.h>

#include "campaign/job.hpp"
#include "report/library_figures.hpp"

namespace jostle {

std::string shortfall_of(const History& run) {
  const Totals& totals = run.totals;
  const auto skipped = [&](const char* reason) {
    return totals.skipped.contains(reason) ? totals.skipped.at(reason) : 0;
  };
  const double idle = run.fact("cluster", Json::object()).value("seconds_without_workers", 0.0);
  if (2 * idle > totals.seconds)
    return fmt::format("the cluster had no worker for most of the run, which judged {}",
                       counted(totals.cases, "case"));
  if (totals.attempts() == 0) return "no case was run";
  if (2 * skipped("unsupported") > totals.attempts())
    return fmt::format("the target refused {} of {} as unsupported, although it had claimed to support them",
                       skipped("unsupported"), counted(totals.attempts(), "case"));
  if (totals.cases == 0 || 2 * (skipped("unsupported") + skipped("internal")) > totals.attempts()) {
    std::vector<std::string> reasons;
    reasons.reserve(totals.skipped.size());
    for (const auto& [reason, count] : totals.skipped) reasons.push_back(fmt::format("{} {}", count, reason));
    return fmt::format("{} of {} could be judged (skipped: {})", totals.cases,
                       counted(totals.attempts(), "case"), fmt::join(reasons, ", "));
  }
  // A library may raise on any one program, so such a program counts as judged.
  if (fuzzer_of(run.options) == "library" && totals.findings.empty() &&
      LibraryFigures{totals}.sum("valid") == 0)
    return fmt::format("in {}, no call of the library returned", counted(totals.cases, "program"));
  return {};
}

}  // namespace jostle
