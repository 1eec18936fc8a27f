#include "cli/bisect_output.hpp"

#include <fmt/ranges.h>

#include "cli/output.hpp"
#include "setup/releases.hpp"

namespace jostle {
namespace {

std::string json_line(const Bisected& each) {
  const ReleaseRange& range = each.range;
  return nlohmann::ordered_json{{"id", one_line(each.id, 4096)},
                                {"newest", Json(range.newest)},
                                {"fails_on_newest", Json(range.fails_on_newest)},
                                {"first_bad", Json(range.first_bad)},
                                {"fixed_in", Json(range.fixed_in)}}
      .dump();
}

Table version_table(const std::vector<Bisected>& all) {
  Table table{{"Finding", "Severity", "Start", "End"}};
  for (const auto& [id, severity, is_finding, range] : all) {
    table.rows.push_back({one_line(id, 4096), severity,
                          range.first_bad ? "regression in " + *range.first_bad : range.start_in_words(),
                          range.end_in_words()});
  }
  return table;
}

std::string skipped_releases(const std::vector<Bisected>& all) {
  // By release, each id with its reason.
  std::map<std::string, std::vector<std::pair<std::string, std::string>>, decltype(&is_older)> skips(
      is_older);
  for (const Bisected& each : all) {
    for (const auto& [release, reason] : each.range.skipped) skips[release].emplace_back(each.id, reason);
  }
  std::string text = skips.empty() ? "" : "\n";
  for (const auto& [release, some] : skips) {
    text += fmt::format("Skipped {} for {}{}: {}\n", release, one_line(some.front().first),
                        some.size() > 1 ? fmt::format(" and {} more", some.size() - 1) : "",
                        one_line(some.front().second, 100));
  }
  return text;
}

/// Findings that came and went together. An id begins with the pass or the operation that it blames.
std::string likely_kin(const std::vector<Bisected>& all) {
  std::map<std::tuple<std::string, std::string, std::string>, std::set<std::string>> groups;
  for (const auto& [id, severity, is_finding, range] : all) {
    if (is_finding && (range.fixed_in || range.first_bad))
      groups[{id.substr(0, id.find('-')), range.first_bad.value_or(""), range.fixed_in.value_or("")}].insert(
          id);
  }
  std::string text;
  for (const auto& [key, ids] : groups) {
    const auto& [subject, start, end] = key;
    if (ids.size() > 1)
      text += fmt::format("Perhaps one cause, as they {}: {}\n",
                          end.empty() ? "begin in " + start : "end in " + end, fmt::join(ids, ", "));
  }
  return text.empty() ? text : "\n" + text;
}

std::string release_totals(const std::vector<Bisected>& all) {
  const auto count = [&](const auto& holds) { return std::ranges::count_if(all, holds, &Bisected::range); };
  const auto unseen = count([](const ReleaseRange& each) { return each.fails_on.empty(); });
  const auto fixed = count(&ReleaseRange::is_fixed);
  return fmt::format("\nOf {}: {} not fixed, {} fixed, {} seen in no release. Regressions: {}.\n", all.size(),
                     std::ssize(all) - unseen - fixed, fixed, unseen,
                     count([](const ReleaseRange& each) { return each.first_bad.has_value(); }));
}

}  // namespace

void print_bisected(const std::vector<Bisected>& all, bool as_json) {
  if (all.empty()) return;
  if (as_json) {
    for (const Bisected& each : all) fmt::print("{}\n", json_line(each));
  } else {
    print_table(version_table(all));
  }
  std::fflush(stdout);
  fmt::print(as_json ? stderr : stdout, "{}",
             printable(skipped_releases(all) + likely_kin(all) + release_totals(all)));
}

}  // namespace jostle
