#include <fmt/ranges.h>

#include "compiler/front/programs.hpp"
#include "report/experiments.hpp"

namespace jostle {
namespace {

constexpr std::array shown_tiers{"dynamo",   "aot",   "decomposition", "passes",
                                 "inductor", "stock", "optimized"};
constexpr std::array shown_dimensions{"views", "types",   "backward", "python",
                                      "sizes", "layouts", "state",    "patterns"};
constexpr std::array shown_signals{"operators", "lowerings", "decompositions", "patterns"};

double sum_of(const std::vector<History>& runs, const std::string& counter) {
  double sum = 0;
  for (const History& run : runs) sum += run.totals.counter(counter);
  return sum;
}

Section programs_overview(const Experiments& experiments) {
  const Measures rows{{"Findings", [](const History& run) { return run.totals.findings.size(); }},
                      {"Programs judged", [](const History& run) { return run.totals.cases; }},
                      {"CPU-seconds", [](const History& run) { return run.totals.cpu_seconds; }},
                      {"Seconds growing programs", counter_named("seconds growing")},
                      {"Seconds reducing and confirming findings", counter_named("seconds on findings")},
                      {"Seconds on repeats", counter_named("seconds on repeats")}};
  return {"Summary", note_on_repeats(experiments), side_by_side(experiments, rows)};
}

Section dimensions_by_tier(const std::vector<History>& runs) {
  Section section{"Dimensions and tiers",
                  "Findings, and in brackets programs. A program counts under each dimension that it has, "
                  "and a finding under each that its reduced program still has, in the tier that met it.",
                  {{"Dimension"}}};
  std::map<std::string, FindingPattern> patterns;
  for (const History& run : runs) {
    // That of most merit is the kept program's.
    for (const FindingPattern& each : run.patterns) {
      FindingPattern& kept = patterns.try_emplace(each.id, each).first->second;
      if (each.merit() > kept.merit()) kept = each;
    }
  }
  Names tiers(shown_tiers.begin(), shown_tiers.end());
  std::erase_if(tiers, [&](const std::string& tier) { return sum_of(runs, "programs in " + tier) == 0; });
  section.table.header.insert(section.table.header.end(), tiers.begin(), tiers.end());
  section.table.header.emplace_back("all");
  const auto add_row = [&](const std::string& dimension) {
    Names& row = section.table.rows.emplace_back(1, dimension);
    std::pair<std::int64_t, std::int64_t> all;
    for (const std::string& tier : tiers) {
      const std::int64_t findings =
          std::ranges::count_if(std::views::values(patterns), [&](const FindingPattern& each) {
            return each.pattern.value("tier", "") == tier &&
                   (dimension == "all" || contains(each.pattern.value("dimensions", Names()), dimension));
          });
      const std::int64_t programs = std::llround(sum_of(
          runs, dimension == "all" ? "programs in " + tier : fmt::format("programs {} {}", tier, dimension)));
      row.push_back(fmt::format("{} ({})", findings, with_separators(programs)));
      all = {all.first + findings, all.second + programs};
    }
    row.push_back(fmt::format("{} ({})", all.first, with_separators(all.second)));
  };
  std::ranges::for_each(shown_dimensions, add_row);
  add_row("all");
  return section;
}

Section reach_of_compiler(const std::vector<History>& runs, const Experiments& experiments) {
  Section section{"Reach",
                  "Operators are those that AOTAutograd traced, out of all that ATen has for any device. "
                  "Overloads count as one.",
                  {{"", "Reached", "Of", "Share"}}};
  for (const std::string signal : shown_signals) {
    std::set<std::string> all;
    std::set<std::string> reached;
    for (const History& run : runs) {
      const Names names = run.support.is_null() ? Names() : run.support.at("totals").at(signal).get<Names>();
      all.insert(names.begin(), names.end());
      if (!run.coverage.contains(signal)) continue;
      for (const History::Reach& each : run.coverage.at(signal)) reached.insert(names.at(each.key));
    }
    section.table.rows.push_back({signal, with_separators(std::ssize(reached)),
                                  with_separators(std::ssize(all)),
                                  all.empty() ? "" : fmt::format("{}%", 100 * reached.size() / all.size())});
    Names missed;
    std::ranges::set_difference(all, reached, std::back_inserter(missed));
    section.cards.push_back({.id = "unreached-" + signal,
                             .badge = "list",
                             .title = fmt::format("The {} never reached", signal),
                             .message = fmt::to_string(fmt::join(missed, ", "))});
  }
  section.figures.push_back(plot_growth("operators-over-time", "ATen operators compiled, over time",
                                        "seconds", "operators",
                                        coverage_over_time(experiments, "operators")));
  return section;
}

}  // namespace

Page program_page(const std::vector<History>& runs) {
  const Experiments experiments = group(runs);
  return {title_of(runs),
          subtitle_of(runs),
          {findings_section(experiments, "its program and its script"), programs_overview(experiments),
           dimensions_by_tier(runs), reach_of_compiler(runs, experiments), skipped_section(experiments),
           discoveries_section(experiments)}};
}

}  // namespace jostle
