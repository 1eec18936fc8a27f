#include "report/summary.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace jostle {

Json summary_json(const Store& store, const std::vector<std::string>& known) {
  const Totals& totals = store.totals();
  Json findings = Json::array();
  for (const Finding& finding : totals.findings) {
    findings.push_back({{"id", finding.id},
                        {"kind", finding.kind},
                        {"title", finding.title},
                        {"path", fs::absolute(store.folder_of(finding)).lexically_normal()},
                        {"count", finding.count},
                        {"known", contains(known, finding.id)}});
  }
  return {{"cases", totals.cases},
          {"cpu_seconds", totals.cpu_seconds},
          {"skipped", totals.skipped},
          {"blocks", totals.blocks()},
          {"findings", findings}};
}

std::string summary_text(const Store& store, const std::vector<std::string>& known) {
  const Totals& totals = store.totals();
  std::string text = fmt::format("\nJudged {} in {:.0f} s ({:.0f} CPU-seconds).",
                                 counted(totals.cases, "case"), totals.seconds, totals.cpu_seconds);
  std::vector<std::string> reasons;
  reasons.reserve(totals.skipped.size());
  for (const auto& [reason, count] : totals.skipped) reasons.push_back(fmt::format("{} {}", count, reason));
  if (!reasons.empty()) text += fmt::format(" Skipped: {}.", fmt::join(reasons, ", "));
  if (totals.blocks() > 0)
    text += fmt::format(" Reached {} of the target.", counted(totals.blocks(), "basic block"));
  if (totals.findings.empty()) return text + "\nNo findings.\n";

  std::size_t width = 0;
  for (const Finding& finding : totals.findings) width = std::max(width, finding.id.size());
  text += fmt::format("\n\n{:>6}  {}\n", "Cases", "Finding");
  for (const Finding& finding : totals.findings) {
    text += fmt::format("{:>6}  {:<{}}  {}{}\n", finding.count, finding.id, width,
                        contains(known, finding.id) ? "(known) " : "", one_line(finding.title, 90));
  }
  return text + fmt::format("\n{} in {}; each has a report.md and a repro.py.\n",
                            counted(std::ssize(totals.findings), "finding"),
                            (store.folder() / "findings").string());
}

}  // namespace jostle
