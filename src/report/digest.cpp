#include "report/digest.hpp"

#include <fmt/ranges.h>

#include "base/errors.hpp"
#include "report/shortfall.hpp"

namespace jostle {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Acceptance, id, reason, link)

std::string Acceptance::justification() const {
  const std::string text = one_line(reason + " " + link, 4000);
  return text.empty() ? "accepted" : text;
}

std::string target_label(const History& run) {
  return run.build.is_null() ? "no target"
                             : one_line(run.build.value("name", "") + " " + run.build.value("version", ""));
}

std::string Digest::Item::detail() const try {
  const Json record = read_unlinked_finding(folder());
  if (record.value("input", Json()) == "text") return "";
  const Json text = record.value("detail", record.value("change", Json()));
  return text.is_string() ? text : "";
} catch (const InputError&) {
  return "";
}

Digest::Digest(std::span<const History> all) : runs(all) {
  std::map<std::string, Acceptance> known;
  std::map<std::string, std::set<std::string>> states;
  // The kind of finding that each of an id's entries leaves out.
  std::map<std::string, std::set<std::string>> exceptions;
  std::map<std::string, std::size_t> places;
  for (const History& run : runs) {
    if (const std::string why = shortfall_of(run); !why.empty())
      shortfalls.push_back(fmt::format("{}: {}", target_label(run), why));
    for (const Json& id : run.fact("known", Json::array())) known[id].id = id;
    for (const Json& entry : run.fact("accepted", Json::array())) {
      entry.get_to(known[entry.at("id")]);
      exceptions[entry.at("id")].insert(entry.value("except", ""));
      states[entry.at("id")].insert(entry.at("state").get<std::string>());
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
    if (states[id].contains("fails")) continue;
    if (states[id].contains("fixed")) {
      fixed.push_back(entry);
    } else if (states[id].contains("unchecked")) {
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
          {"fixed", fixed},
          {"unseen", unseen},
          {"shortfall", shortfalls.empty() ? Json() : Json(fmt::to_string(fmt::join(shortfalls, "; ")))}};
}

}  // namespace jostle
