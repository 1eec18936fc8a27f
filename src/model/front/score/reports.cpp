#include "model/front/score/reports.hpp"

#include "base/home.hpp"
#include "base/lists.hpp"
#include "base/markdown.hpp"
#include "report/ci_formats.hpp"

namespace jostle {
namespace {

constexpr std::size_t slices_in_markdown = 10;

Names figure_headings(const Json& card, const std::string& what) {
  return card.contains("baseline") ? Names{what, "Baseline", "Difference, in points"} : Names{what};
}

/// The cells for the estimate at `place`, in a scorecard or in one of its slices.
void add_figures(Names& row, const Json& figures, const Json::json_pointer& place) {
  row.push_back(share_in_words(figures.at(place)));
  if (!figures.contains("baseline")) return;
  row.push_back(share_in_words(figures.at("baseline").at(place)));
  row.push_back(difference_in_words(figures.at("difference").at(place)));
}

std::string markdown_cell(const std::string& text) {
  return escape_markdown(one_line(without_home(text), 400));
}

std::string in_markdown(std::string_view heading, const Table& table) {
  const auto cells = [](const Names& row) { return map_to_vector(row, markdown_cell); };
  return markdown_table(heading, cells(table.header), map_to_vector(table.rows, cells));
}

}  // namespace

std::string headline_of(const Json& card) {
  const std::string verdict = card.at("verdict");
  const std::string model = card.at("model").at("name");
  if (card.contains("baseline"))
    return fmt::format("{}: {} against the baseline {}",
                       verdict == "inconclusive" ? "No verdict" : (verdict == "pass" ? "Pass" : "Fail"),
                       model, card.at("baseline").at("model").at("name").get<std::string>());
  if (verdict == "pass")
    return fmt::format("{}: {}", card.at("min_accuracy").is_null() ? "Measured" : "Pass", model);
  return fmt::format("{}: {}", verdict == "fail" ? "Fail" : "No verdict", model);
}

Names findings_of(const Json& card) {
  Names lines = card.at("reasons");
  for (const Json& caveat : card.at("caveats")) lines.push_back(caveat);
  const std::string input = card.at("input");
  lines.push_back(
      fmt::format("It is right on {} of {} unchanged {}s, and on {} of them once they are changed.",
                  percent(card.at("clean").at("accuracy")), with_separators(card.at("inputs")), input,
                  percent(card.at("mean").at("accuracy"))));
  const bool passes = card.at("verdict") == "pass";
  if (passes && !card.at("min_accuracy").is_null())
    lines.push_back(fmt::format("That meets the floor of {}.", percent(card.at("min_accuracy"))));
  if (!card.contains("baseline")) {
    if (passes && card.at("min_accuracy").is_null())
      lines.emplace_back("With no baseline and no floor, it was held only against chance.");
    return lines;
  }
  if (passes)
    lines.push_back(fmt::format("No loss is both significant and above the margin of {:g} points.",
                                100 * card.at("margin").get<double>()));
  const auto seen = [&](const char* key) { return 100 * card.at("detectable").at(key).get<double>(); };
  lines.push_back(fmt::format(
      "This run would very likely have seen a loss of {:.1f} points on unchanged {}s, of {:.1f} over all "
      "changes, or of {:.1f} under one kind of change.",
      seen("clean"), input, seen("mean"), seen("kind")));
  return lines;
}

Table table_of_kinds(const Json& card) {
  Table table{figure_headings(card, "Accuracy")};
  table.header.insert(table.header.begin(), "Change");
  if (card.contains("baseline")) table.header.emplace_back("");
  const auto add = [&](const std::string& name, const std::string& place) {
    Names& row = table.rows.emplace_back(1, name);
    add_figures(row, card, Json::json_pointer(place));
    if (card.contains("baseline"))
      row.emplace_back(contains(card.at("regressions").get<Names>(), name) ? "regression" : "");
  };
  add("clean", "/clean");
  add("mean", "/mean");
  for (std::size_t i = 0; i < card.at("kinds").size(); ++i)
    add(card.at("kinds").at(i).at("name"), fmt::format("/kinds/{}", i));
  return table;
}

Table table_of_slices(const Json& card, const std::string& key, std::size_t most) {
  std::vector<Json> slices = card.value(key, Json::array());
  // By the upper end, so that a class of one input does not come first by chance.
  std::ranges::stable_sort(slices, {}, [](const Json& slice) {
    return slice.value("difference", slice).at("mean").at("high").get<double>();
  });
  slices.resize(std::min(slices.size(), most));
  Table table{{key == "classes" ? "Class" : card.value("by", ""), "Inputs", "Clean"}};
  if (card.contains("baseline")) table.header.emplace_back("Difference");
  table.header.emplace_back("Changed");
  if (card.contains("baseline")) table.header.emplace_back("Difference");
  for (const Json& slice : slices) {
    const std::string name = slice.at("name");
    Names& row = table.rows.emplace_back(Names{name.empty() ? "(empty)" : one_line(name, 60),
                                               with_separators(slice.at("clean").at("inputs"))});
    for (const char* part : {"clean", "mean"}) {
      row.push_back(share_in_words(slice.at(part)));
      if (slice.contains("difference")) row.push_back(difference_in_words(slice.at("difference").at(part)));
    }
  }
  return table;
}

std::string scores_as_junit(std::span<const Json> cards) {
  using enum TestCase::Result;
  std::vector<TestCase> tests;
  for (const Json& card : cards) {
    const std::string verdict = card.at("verdict");
    const std::string model = card.at("model").at("name");
    const std::string lines = fmt::to_string(fmt::join(findings_of(card), "\n"));
    tests.push_back({"score", model + ": verdict",
                     verdict == "pass" ? success : (verdict == "fail" ? failure : error),
                     verdict == "fail" ? "fail" : "nothing-judged", headline_of(card), lines,
                     verdict == "pass" ? lines : ""});
    const Table table = table_of_kinds(card);
    for (const Names& row : table.rows) {
      Names figures;
      for (std::size_t i = 1; i < row.size() && !table.header[i].empty(); ++i)
        figures.push_back(table.header[i] + ": " + row[i]);
      const std::string text = fmt::to_string(fmt::join(figures, "; "));
      const bool is_lost = contains(card.at("regressions").get<Names>(), row.front());
      tests.push_back({"score", model + ": " + row.front(),
                       is_lost ? failure : (verdict == "inconclusive" ? skipped : success),
                       is_lost ? "regression" : "", text, "", text});
    }
  }
  return junit_of(tests);
}

std::string scores_as_markdown(std::span<const Json> cards) {
  Names parts;
  for (const Json& card : cards) {
    std::string& text =
        parts.emplace_back(fmt::format("## Jostle: {}\n\n", markdown_cell(headline_of(card))));
    for (const std::string& line : findings_of(card)) text += fmt::format("- {}\n", markdown_cell(line));
    text += fmt::format("- Scored on {}, with {} of {} and the seed {}. Intervals are 95%.\n",
                        markdown_cell(card.at("date")), counted(card.at("cases"), "case"),
                        markdown_cell(card.at("data")), to_text(card.at("seed")));
    text += in_markdown("By change", table_of_kinds(card)) +
            in_markdown("The worst groups", table_of_slices(card, "groups", slices_in_markdown)) +
            in_markdown("The worst classes", table_of_slices(card, "classes", slices_in_markdown));
  }
  return fmt::to_string(fmt::join(parts, "\n"));
}

}  // namespace jostle
