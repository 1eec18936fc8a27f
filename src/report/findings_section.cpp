#include "report/experiments.hpp"

#include <fmt/ranges.h>

#include "campaign/front.hpp"
#include "protocol/write_up.hpp"

namespace jostle {
namespace {

Card card_of(const Finding& finding, const History& run) {
  const fs::path folder = run.folder_of(finding);
  Card card{.id = finding.id,
            .badge = finding.kind,
            .title = finding.title,
            .table = {{"Element", "Expected", "Actual"}},
            .code_name = "repro.py"};
  try {
    const Record record = read_unlinked_record(folder);
    card.message = symptom_of(record.detail, record.fields.value("frames", Names()));
    if (record.fields.contains("program")) card.message += "\n\n" + record.fields.value("program", "");
    for (const Json& row : record.fields.value("elements", Json::array()))
      card.table.rows.push_back({row.at("element"), row.at("expected"), row.at("actual")});
    card.drawing = run.front().drawing_of(record);
    card.code = decode_text(read_file(folder / card.code_name));
  } catch (const std::exception& error) {
    // People delete the findings that they have dealt with, and the rest of the page is still of use.
    card.message = fmt::format("Its files cannot be read: {}", error.what());
  }
  return card;
}

}  // namespace

Section discoveries_section(const Experiments& experiments) {
  return {.title = "Findings over time",
          .figures = {
              plot_growth("findings-over-time", "Distinct findings, over time", "seconds", "findings",
                          series_of(experiments, true, [](const History& run) { return run.discoveries; }))}};
}

Section findings_section(const Experiments& experiments, std::string_view contents) {
  Section section{"Findings"};
  // Of each, the first of its most severe forms.
  std::map<std::string, std::pair<const Finding*, const History*>> forms;
  std::map<std::string, std::map<std::string, std::int64_t>> counts;
  for (const Experiment& experiment : experiments) {
    for (const History* run : experiment.repeats) {
      for (const Finding& finding : run->totals.findings) {
        auto& form = forms[finding.id];
        if (form.first == nullptr || finding.severity < form.first->severity) form = {&finding, run};
        counts[finding.id][experiment.name] += finding.count;
      }
    }
  }
  for (const auto& [id, form] : forms) {
    Card& card = section.cards.emplace_back(card_of(*form.first, *form.second));
    std::vector<std::string> finders;
    for (const auto& [name, count] : counts[card.id])
      finders.push_back(fmt::format("{} in {}", name, counted(count, "case")));
    card.remark = fmt::format("{}. Found by {}.", card.id, fmt::join(finders, ", "));
  }
  section.introduction =
      counted(std::ssize(section.cards), "finding") +
      (section.cards.empty() ? "." : fmt::format(", the worst first. Open one for {}.", contents));
  return section;
}

}  // namespace jostle
