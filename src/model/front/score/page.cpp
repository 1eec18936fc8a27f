#include "base/lists.hpp"
#include "model/front/score/reports.hpp"
#include "report/band_plot.hpp"

namespace jostle {
namespace {

constexpr std::size_t slices_on_page = 30;

/// Strength 0 is the clean input. An empty `kind` stands for all.
Band band_of(std::string name, const Json& figures, const std::string& kind) {
  Band band{std::move(name)};
  const auto add = [&](int strength, const Estimate& each) {
    band.points.push_back({strength, each.accuracy, each.low, each.high});
  };
  add(0, figures.at("clean"));
  for (const Json& each : figures.at(kind.empty() ? "strengths" : "changes")) {
    if (each.value("name", "") == kind) add(each.at("strength"), each);
  }
  return band;
}

Section table_of_models(std::span<const Json> cards) {
  Section section{
      "Models", "", {{"Model", "Role", "Clean accuracy", "Under changes", "Data", "Fingerprint"}}};
  for (const Json& card : cards) {
    const auto add = [&](const Json& figures, const std::string& role) {
      section.table.rows.push_back({figures.at("model").at("name"), role, share_in_words(figures.at("clean")),
                                    share_in_words(figures.at("mean")), card.at("data"),
                                    figures.at("model").at("fingerprint").get<std::string>().substr(0, 8)});
    };
    add(card, "under test");
    if (card.contains("baseline")) add(card.at("baseline"), "baseline");
  }
  return section;
}

Section plots_of(const Json& card, std::size_t number) {
  Section section{"Accuracy against strength",
                  "Strength 0 is the unchanged input. Each band is a 95% interval."};
  Names kinds =
      map_to_vector(card.at("kinds"), [](const Json& kind) { return kind.at("name").get<std::string>(); });
  const auto is_lost = [&](const std::string& kind) {
    return contains(card.at("regressions").get<Names>(), kind.empty() ? "mean" : kind);
  };
  std::ranges::stable_partition(kinds, is_lost);
  kinds.insert(kinds.begin(), "");
  for (const std::string& kind : kinds) {
    std::vector<Band> bands{band_of("model", card, kind)};
    if (card.contains("baseline")) bands.push_back(band_of("baseline", card.at("baseline"), kind));
    section.figures.push_back(plot_bands(
        fmt::format("accuracy-{}-{}", number, section.figures.size() + 1),
        (kind.empty() ? "All changes" : kind) + (is_lost(kind) ? ": regression" : ""), "strength", bands));
  }
  return section;
}

Section method_of(const Json& card) {
  Section section{
      "How it was measured",
      fmt::format("On {}, with {} of the {} labelled {}s of {}, in {}, by the seed {}. The task is {}.",
                  card.at("date").get<std::string>(), with_separators(card.at("inputs")),
                  with_separators(card.at("labelled")), card.at("input").get<std::string>(),
                  card.at("data").get<std::string>(), counted(card.at("cases"), "case"),
                  to_text(card.at("seed")), card.at("task").get<std::string>())};
  const auto add = [&](const char* role, const Json& figures) {
    section.introduction +=
        fmt::format(" The {} takes {}.", role, figures.at("model").at("preprocessing").get<std::string>());
  };
  add("model", card);
  if (!card.contains("baseline")) return section;
  add("baseline", card.at("baseline"));
  section.introduction +=
      " Both got the same inputs and changes. A regression is a loss that is significant and above the "
      "margin. "
      "Under one kind of change, it must be significantly above it, with Holm's correction.";
  return section;
}

std::vector<Section> sections_on(const Json& card, std::size_t number) {
  std::vector<Section> sections{
      plots_of(card, number),
      {"By change", "Over all strengths, with 95% intervals. The mean is over all changes.",
       table_of_kinds(card)}};
  for (const auto& [key, title] :
       {std::pair{"groups", "By " + card.value("by", "")}, {"classes", "By class"}}) {
    const std::size_t count = card.value(key, Json::array()).size();
    if (count == 0) continue;
    sections.push_back(
        {title,
         fmt::format("{}. These do not enter the verdict.",
                     count > slices_on_page
                         ? fmt::format("The worst {} of {}; score.json has all", slices_on_page, count)
                         : "The worst first"),
         table_of_slices(card, key, slices_on_page)});
  }
  sections.push_back(method_of(card));
  return sections;
}

}  // namespace

void add_scores(Page& page, std::span<const Json> cards) {
  std::vector<Section> sections{table_of_models(cards)};
  const auto passes = [](const Json& card) { return card.at("verdict") == "pass"; };
  Banner banner{headline_of(cards.front()), std::ranges::all_of(cards, passes), findings_of(cards.front())};
  if (cards.size() > 1)
    banner = {fmt::format("{} of {} scores pass", std::ranges::count_if(cards, passes), cards.size()),
              banner.is_good};
  std::set<std::string> dates;
  for (std::size_t number = 1; const Json& card : cards) {
    dates.insert(card.at("date").get<std::string>());
    if (cards.size() > 1)
      banner.lines.push_back(fmt::format("{}. {}. {}", number, headline_of(card), findings_of(card).front()));
    for (Section& section : sections_on(card, number)) {
      if (cards.size() > 1)
        section.title =
            fmt::format("{}. {}: {}", number, card.at("model").at("name").get<std::string>(), section.title);
      sections.push_back(std::move(section));
    }
    ++number;
  }
  if (!page.sections.empty()) banner.lines.push_back("Fuzzing: " + page.banner.headline);
  std::ranges::move(page.sections, std::back_inserter(sections));
  page = {cards.size() > 1 ? "Scores of models"
                           : "Score of " + cards.front().at("model").at("name").get<std::string>(),
          fmt::format("{}, by Jostle {}", join_with_and({dates.begin(), dates.end()}),
                      cards.front().at("jostle").get<std::string>()),
          std::move(sections), std::move(banner)};
}

}  // namespace jostle
