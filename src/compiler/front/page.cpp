#include "base/errors.hpp"
#include "compiler/front/front.hpp"
#include "compiler/front/venn.hpp"
#include "report/experiments.hpp"

namespace jostle {
namespace {

using Signals = std::span<const std::string_view>;
constexpr Signals all_code = block_signals;
constexpr Signals optimizer_code = all_code.first(1);

std::vector<History::Reach> reached(const History& run, Signals signals) {
  std::vector<History::Reach> all;
  for (const auto& [signal, reaches] : run.coverage) {
    if (contains(signals, signal)) all.insert(all.end(), reaches.begin(), reaches.end());
  }
  return all;
}

Section overview(const Experiments& experiments) {
  Section section{"Summary",
                  note_on_repeats(experiments),
                  {{"Strategy", "Runs", "Findings", "Blocks", "In the optimiser", "Cases", "CPU-seconds",
                    "Cases per CPU-second"}}};
  for (const Experiment& each : experiments) {
    section.table.rows.push_back(
        {each.name, std::to_string(each.repeats.size()),
         spread_of(each, [](const History& run) { return run.totals.findings.size(); }),
         spread_of(each, [](const History& run) { return blocks_reached(run.totals); }),
         spread_of(each, [](const History& run) { return reached(run, optimizer_code).size(); }),
         spread_of(each, [](const History& run) { return run.totals.cases; }),
         spread_of(each, [](const History& run) { return run.totals.cpu_seconds; }),
         spread_of(each, [](const History& run) {
           return static_cast<double>(run.totals.cases) / std::max(run.totals.cpu_seconds, 1e-3);
         })});
  }
  return section;
}

Section coverage(const Experiments& experiments) {
  Section section{
      "Coverage",
      "Basic blocks of the target's binary, beyond those that a model with one Identity node reaches."};
  std::vector<std::tuple<std::string, std::string, Signals>> parts{{"coverage", "All code", all_code}};
  // A build without symbols has only the total.
  const auto reaches_optimizer = [](const Experiment& each) {
    return !reached(*each.repeats.front(), optimizer_code).empty();
  };
  if (std::ranges::any_of(experiments, reaches_optimizer))
    parts.emplace_back("optimizer-coverage", "Optimiser passes", optimizer_code);
  for (const bool over_time : {true, false}) {
    for (const auto& [name, title, signals] : parts) {
      const auto moments = [&](const History& run) {
        std::vector<Moment> all;
        std::ranges::transform(reached(run, signals), std::back_inserter(all), &History::Reach::first);
        return all;
      };
      const std::string over = over_time ? "time" : "cases";
      section.figures.push_back(
          plot_growth(fmt::format("{}-over-{}", name, over), fmt::format("{}, over {}", title, over),
                      over_time ? "seconds" : "cases", "blocks", series_of(experiments, over_time, moments)));
    }
  }
  // Blocks of different builds have nothing to do with each other.
  const auto same_build = [&](const Experiment& each) {
    return each.setup.at("build") == experiments.front().setup.at("build");
  };
  if (experiments.size() < 2 || !std::ranges::all_of(experiments, same_build)) return section;
  for (const auto& [name, title, signals] : parts) {
    std::vector<NamedSet> sets;
    for (const Experiment& experiment :
         std::span(experiments).first(std::min(experiments.size(), most_venn_sets))) {
      sets.push_back({experiment.name});
      for (const History* run : experiment.repeats)
        std::ranges::transform(reached(*run, signals), std::back_inserter(sets.back().members),
                               &History::Reach::key);
    }
    section.figures.push_back(draw_venn(name + "-venn", title + ", by who reached it in any run", sets));
  }
  return section;
}

}  // namespace

Page compiler_page(const std::vector<History>& runs) {
  const Experiments experiments = group(runs);
  const bool has_coverage =
      std::ranges::any_of(runs, [](const History& run) { return blocks_reached(run.totals) > 0; });
  return {title_of(runs),
          subtitle_of(runs),
          {findings_section(experiments, "its graph, its wrong values and its script"), overview(experiments),
           has_coverage ? coverage(experiments) : Section{"Coverage", "The target's code was not watched."},
           skipped_section(experiments), discoveries_section(experiments)}};
}

}  // namespace jostle
