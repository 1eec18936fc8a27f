#include "report/ranking.hpp"

#include <fmt/ranges.h>

namespace jostle {
namespace {

using ItemsById = std::map<std::string, const Digest::Item*>;

/// The choices of a filter under which a finding is shown.
using Facet = std::function<Names(const Digest::Item&)>;

Names release_choices(const Digest::Item& item) {
  if (!item.releases) return {"not bisected"};
  Names choices{item.releases->end_in_words()};
  if (item.releases->is_fixed()) choices.emplace_back("fixed");
  if (item.releases->first_bad) choices.push_back(item.releases->start_in_words());
  return choices;
}

void add_filters(Section& section, const ItemsById& items) {
  const std::vector<std::pair<std::string, Facet>> facets{
      {"Severity", [](const auto& item) { return Names{fmt::to_string(item.finding.severity)}; }},
      {"Kind", [](const auto& item) { return Names{item.finding.kind}; }},
      {"Pass",
       [](const auto& item) { return Names{item.pass.empty() ? "(none)" : one_line(item.pass, 80)}; }},
      {"Release", release_choices}};
  for (const auto& [name, facet] : facets) {
    std::map<std::string, std::vector<Card*>> shown;
    for (Card& card : section.cards) {
      for (const std::string& label : facet(*items.at(card.id))) shown[label].push_back(&card);
    }
    Names labels(std::views::keys(shown).begin(), std::views::keys(shown).end());
    if (name == "Severity") std::ranges::sort(labels, {}, severity_named);
    Filter& filter = section.filters.emplace_back(name);
    for (const std::string& label : labels) {
      const std::string id = fmt::format("{}-{}", lower_case(name), filter.choices.size());
      filter.choices.push_back({id, fmt::format("{} ({})", label, shown[label].size())});
      for (Card* card : shown[label]) card->choices.push_back(id);
    }
  }
}

void rank_cards(Section& section, const ItemsById& items) {
  // Cards may show other things than findings.
  if (!std::ranges::all_of(section.cards, [&](const Card& card) { return items.contains(card.id); })) return;
  // The items lie in the digest's order.
  std::ranges::stable_sort(section.cards, {}, [&](const Card& card) { return items.at(card.id); });
  for (Card& card : section.cards) {
    const Digest::Item& item = *items.at(card.id);
    card.severity = format_as(item.finding.severity);
    Names notes;
    if (item.releases) notes.push_back(fmt::format("Releases: {}.", item.releases_in_words()));
    Names files;
    for (const Occurrence& each : item.occurrences.value_or(std::vector<Occurrence>()))
      files.push_back(
          fmt::format("{} ({})", fs::path(each.path).filename().string(), counted(each.count, "place")));
    if (!files.empty()) notes.push_back(fmt::format("Occurs in {}.", one_line(join_with_and(files), 300)));
    for (const std::string& line : item.occurrences_in_words())
      card.remark += fmt::format(" Occurs in {}.", line);
    card.note = fmt::to_string(fmt::join(notes, " "));
  }
  if (section.cards.size() > 1) add_filters(section, items);
}

/// Moves them behind the new ones, and returns how many they are.
std::size_t mark_known(auto& entries, const ItemsById& items) {
  const auto known = std::ranges::stable_partition(
      entries, [&](const auto& each) { return !items.contains(each.id) || !items.at(each.id)->known; });
  for (auto& each : known) {
    each.title = "Known: " + each.title;
    each.remark += " Known: " + items.at(each.id)->known.value_or(Acceptance()).justification();
  }
  return known.size();
}

}  // namespace

void rank_page(Page& page, const Digest& digest) {
  ItemsById items;
  for (const Digest::Item& item : digest.items) items[item.finding.id] = &item;
  for (Section& section : page.sections) {
    rank_cards(section, items);
    std::size_t count = mark_known(section.cards, items);
    for (Album& album : section.albums) count += mark_known(album.exhibits, items);
    if (count > 0) section.introduction += fmt::format(" Known ones come last: {}.", count);
  }
  page.banner.headline = digest.headline();
  page.banner.is_good = digest.new_count() == 0 && digest.shortfalls.empty();
  std::ranges::move(digest.remarks(), std::back_inserter(page.banner.lines));
  for (const std::string& shortfall : digest.shortfalls)
    page.banner.lines.push_back(fmt::format("Too little was judged on {}.", shortfall));
}

}  // namespace jostle
