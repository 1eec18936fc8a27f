#include "report/compiler_page.hpp"

#include "base/build_info.hpp"
#include "base/errors.hpp"
#include "report/experiments.hpp"
#include "report/graph_drawing.hpp"
#include "report/venn.hpp"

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
         spread_of(each, [](const History& run) { return run.totals.blocks(); }),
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
  const std::array<std::tuple<std::string, std::string, Signals>, 2> parts{
      {{"coverage", "All code", all_code}, {"optimizer-coverage", "Optimiser passes", optimizer_code}}};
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

Card card_of(const Finding& finding, const fs::path& folder) {
  Card card{.id = finding.id,
            .badge = finding.kind,
            .title = finding.title,
            .table = {{"Element", "Expected", "Actual"}},
            .code_name = "repro.py"};
  try {
    const Json record = read_finding(folder);
    card.message = record.value("detail", "");
    for (const std::string& frame : record.value("frames", std::vector<std::string>()))
      card.message += "\n  in " + frame;
    for (const Json& row : record.value("elements", Json::array()))
      card.table.rows.push_back({row.at("element"), row.at("expected"), row.at("actual")});
    if (record.contains("graph")) card.drawing = draw_graph(record.at("graph"));
    card.code = decode_text(read_file(folder / card.code_name));
  } catch (const std::exception& error) {
    // People delete the findings that they have dealt with, and the rest of the page is still of use.
    card.message = fmt::format("Its files cannot be read: {}", error.what());
  }
  return card;
}

Section findings(const Experiments& experiments) {
  Section section{"Findings"};
  section.figures.push_back(
      plot_growth("findings-over-time", "Distinct findings, over time", "seconds", "findings",
                  series_of(experiments, true, [](const History& run) { return run.discoveries; })));
  std::map<std::string, std::map<std::string, std::int64_t>> counts;
  for (const Experiment& experiment : experiments) {
    for (const History* run : experiment.repeats) {
      for (const Finding& finding : run->totals.findings) {
        if (!counts.contains(finding.id))
          section.cards.push_back(card_of(finding, run->folder / "findings" / finding.id));
        counts[finding.id][experiment.name] += finding.count;
      }
    }
  }
  for (Card& card : section.cards) {
    std::vector<std::string> finders;
    for (const auto& [name, count] : counts[card.id])
      finders.push_back(fmt::format("{} in {}", name, counted(count, "case")));
    card.remark = fmt::format("{}. Found by {}.", card.id, fmt::join(finders, ", "));
  }
  section.introduction =
      counted(std::ssize(section.cards), "finding") +
      (section.cards.empty() ? "." : ". Open one for its graph, its wrong values and its script.");
  return section;
}

}  // namespace

Page compiler_page(const std::vector<History>& runs) {
  const Experiments experiments = group(runs);
  std::set<std::string> targets;
  for (const History& run : runs) targets.insert(target_of(run));
  const bool has_coverage =
      std::ranges::any_of(runs, [](const History& run) { return run.totals.blocks() > 0; });
  return {fmt::format("Fuzzing {}", fmt::join(targets, " and ")),
          fmt::format("{} by Jostle {}", counted(std::ssize(runs), "run"), jostle_version),
          {overview(experiments),
           has_coverage ? coverage(experiments) : Section{"Coverage", "The target's code was not watched."},
           skipped_section(experiments), findings(experiments)}};
}

}  // namespace jostle
