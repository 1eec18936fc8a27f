#include "report/findings_section.hpp"

#include <fmt/ranges.h>

#include "report/graph_drawing.hpp"

namespace jostle {
namespace {

Card card_of(const Finding& finding, const fs::path& folder) {
  Card card{.id = finding.id,
            .badge = finding.kind,
            .title = finding.title,
            .table = {{"Element", "Expected", "Actual"}},
            .code_name = "repro.py"};
  try {
    const Json record = read_unlinked_finding(folder);
    card.message = record.value("detail", "");
    for (const std::string& frame : record.value("frames", std::vector<std::string>()))
      card.message += "\n  in " + frame;
    if (record.contains("program")) card.message += "\n\n" + record.value("program", "");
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

}  // namespace

Section findings_section(const Experiments& experiments, std::string_view contents) {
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
  section.introduction = counted(std::ssize(section.cards), "finding") +
                         (section.cards.empty() ? "." : fmt::format(". Open one for {}.", contents));
  return section;
}

}  // namespace jostle
