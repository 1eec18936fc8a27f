#include "report/digest.hpp"

#include <fmt/ranges.h>

#include "base/errors.hpp"
#include "campaign/front.hpp"
#include "report/shortfall.hpp"

namespace jostle {

std::string Digest::Item::detail() const try {
  return run->front().quotes_data(*run) ? "" : read_unlinked_record(folder()).detail;
} catch (const InputError&) {
  return "";
}

Digest::Digest(std::span<const History> all) : runs(all) {
  std::map<std::string, Acceptance> known;
  std::map<std::string, std::set<KnownState>> states;
  // The kind of finding that each of an id's entries leaves out.
  std::map<std::string, std::set<std::string>> exceptions;
  std::map<std::string, std::size_t> places;
  for (const History& run : runs) {
    if (const std::string why = shortfall_of(run); !why.empty())
      shortfalls.push_back(fmt::format("{}: {}", run.target(), why));
    for (const std::string& id : run.facts[fact::known]) known[id].id = id;
    for (const Acceptance& entry : run.facts[fact::accepted]) {
      known[entry.id] = entry;
      exceptions[entry.id].insert(entry.except);
      states[entry.id].insert(entry.state);
    }
    for (const Finding& finding : run.totals.findings) {
      const auto [place, is_first] = places.emplace(finding.id, items.size());
      if (is_first) {
        items.push_back({finding, &run});
      } else {
        items[place->second].finding.count += finding.count;
      }
    }
  }
  for (Item& item : items) {
    const auto entry = known.extract(lower_case(item.finding.id));
    if (entry && exceptions[entry.key()] != std::set{item.finding.kind}) item.known = entry.mapped();
  }
  std::ranges::stable_partition(items, [](const Item& item) { return !item.known; });
  for (const auto& [id, entry] : known) {
    if (states[id].contains(KnownState::fails)) continue;
    if (states[id].contains(KnownState::fixed)) {
      fixed.push_back(entry);
    } else if (states[id].contains(KnownState::unchecked)) {
      unseen.push_back(entry);
    }
  }
}

std::int64_t Digest::new_count() const {
  return std::ranges::count_if(items, [](const Item& item) { return !item.known; });
}

Json Digest::to_json() const {
  Json findings = Json::array();
  for (const Item& item : items) {
    Json& entry = findings.emplace_back(Json{{"id", item.finding.id},
                                             {"kind", item.finding.kind},
                                             {"title", item.finding.title},
                                             {"path", fs::absolute(item.folder()).lexically_normal()},
                                             {"count", item.finding.count},
                                             {"known", item.known.has_value()}});
    if (item.known) entry.update({{"reason", item.known->reason}, {"link", item.known->link}});
  }
  const auto to_list = [](const std::vector<Acceptance>& entries) {
    Json list = Json::array();
    for (const Acceptance& entry : entries)
      list.push_back({{"id", entry.id}, {"reason", entry.reason}, {"link", entry.link}});
    return list;
  };
  Totals sum;
  for (const History& run : runs) {
    sum.cases += run.totals.cases;
    sum.cpu_seconds += run.totals.cpu_seconds;
    for (const auto& [reason, count] : run.totals.skipped) sum.skipped[reason] += count;
  }
  return {{"cases", sum.cases},
          {"cpu_seconds", sum.cpu_seconds},
          {"skipped", sum.skipped},
          {"findings", findings},
          {"new_findings", new_count()},
          {"fixed", to_list(fixed)},
          {"unseen", to_list(unseen)},
          {"shortfall", shortfalls.empty() ? Json() : Json(fmt::to_string(fmt::join(shortfalls, "; ")))}};
}

}  // namespace jostle
