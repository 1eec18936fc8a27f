#include "report/digest.hpp"

#include <fmt/ranges.h>

#include "base/errors.hpp"
#include "campaign/front.hpp"
#include "report/shortfall.hpp"

namespace jostle {
namespace {

Digest::Item item_of(const Finding& finding, const History& run, const Occurrences& occurrences) {
  Digest::Item item{finding, &run};
  if (occurrences.contains(finding.id)) item.occurrences = occurrences.at(finding.id);
  try {
    const Record record = read_unlinked_record(item.folder());
    item.releases = releases_in(record);
    if (const Json pass = record.fields.value("pass", Json()); pass.is_string()) item.pass = pass;
  } catch (const InputError&) {
    // People delete the findings that they have dealt with.
  }
  return item;
}

auto urgency_of(const Digest::Item& item) {
  return std::tuple(item.known.has_value(), !item.occurs(), item.finding.severity,
                    item.releases && item.releases->is_fixed(), -item.finding.count);
}

std::int64_t shared_in(const History& run) { return std::llround(run.totals.counter(shared_failures)); }

}  // namespace

Names Digest::Item::occurrences_in_words() const {
  Names lines;
  for (const Occurrence& each : occurrences.value_or(std::vector<Occurrence>())) {
    Names places;
    for (const Names& nodes : each.nodes) {
      places.push_back(nodes.size() > 3 ? fmt::format("{} ... {}", nodes.front(), nodes.back())
                                        : fmt::to_string(fmt::join(nodes, " + ")));
    }
    if (each.count > std::ssize(places)) places.push_back(fmt::format("{} more", each.count - places.size()));
    lines.push_back(fmt::format("{} at {}", each.path, join_with_and(places)));
  }
  return lines;
}

std::string Digest::Item::standing() const {
  std::string text = fmt::format("Severity: {}.", finding.severity);
  if (releases) text += fmt::format(" Releases: {}.", releases_in_words());
  for (const std::string& line : occurrences_in_words()) text += fmt::format(" Occurs in {}.", line);
  return text;
}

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
    for (const Occurrences occurrences = run.facts[fact::occurrences];
         const Finding& finding : run.totals.findings) {
      const auto [place, is_first] = places.emplace(finding.id, items.size());
      if (is_first) {
        items.push_back(item_of(finding, run, occurrences));
        continue;
      }
      Item& item = items[place->second];
      const std::int64_t count = item.finding.count + finding.count;
      if (finding.severity < item.finding.severity) item = item_of(finding, run, occurrences);
      if (!item.releases) item.releases = item_of(finding, run, occurrences).releases;
      item.finding.count = count;
    }
  }
  for (Item& item : items) {
    const auto entry = known.extract(lower_case(item.finding.id));
    if (entry && exceptions[entry.key()] != std::set{item.finding.kind}) item.known = entry.mapped();
  }
  std::ranges::stable_sort(items, {}, urgency_of);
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

std::string Digest::headline() const {
  const bool has_baseline =
      std::ranges::all_of(runs, [](const History& run) { return !run.build.baselines.empty(); });
  const bool has_list =
      std::ranges::any_of(runs, [](const History& run) { return !run.facts[fact::known].empty(); });
  const std::string noun =
      fmt::format("{}{}", has_list ? "new " : "", has_baseline ? "regression" : "finding");
  if (new_count() == 0) return shortfalls.empty() ? fmt::format("No {}s", noun) : "Too little was judged";
  Names shares;
  for (const Severity severity : {Severity::high, Severity::medium, Severity::low}) {
    const auto count = std::ranges::count_if(
        items, [&](const Item& item) { return !item.known && item.finding.severity == severity; });
    if (count > 0) shares.push_back(fmt::format("{} {}", count, severity));
  }
  return fmt::format("{}: {}", counted(new_count(), noun), join_with_and(shares));
}

Names Digest::remarks() const {
  Names lines;
  std::map<std::string, std::int64_t> shared;
  for (const History& run : runs) {
    for (const Build& baseline : run.build.baselines) shared[baseline.title()] += shared_in(run);
  }
  for (const auto& [baseline, count] : shared)
    lines.push_back(
        fmt::format("Left out: {} that the baseline, {}, has too.", counted(count, "failure"), baseline));
  const auto is_own_baseline = [](const History& run) {
    const auto is_same = [&](const Build& each) {
      return each.fingerprint == run.build.fingerprint && each.path == run.build.path;
    };
    return std::ranges::any_of(run.build.baselines, is_same);
  };
  if (std::ranges::any_of(runs, is_own_baseline))
    lines.emplace_back("The baseline is the very build that was tested.");
  for (const History& run : runs) {
    const std::int64_t kept = std::ssize(run.facts[fact::kept].cases);
    if (kept > 0 && kept >= run.totals.attempts() && run.front().traits.runs_kept_cases)
      lines.push_back(
          fmt::format("The run ended within its {}, and tried no new one.", counted(kept, "kept case")));
  }
  const auto count = [&](const auto& holds) { return std::ranges::count_if(items, holds); };
  if (const auto searched = count([](const Item& item) { return item.occurrences.has_value(); });
      searched > 0)
    lines.push_back(fmt::format("Of {}, the files of --corpus have the nodes of {}. Those come first.",
                                counted(searched, "finding"), count(&Item::occurs)));
  if (const auto bisected = count([](const Item& item) { return item.releases.has_value(); }); bisected > 0) {
    lines.push_back(
        fmt::format("Of {}, a later release fixes {}.", counted(bisected, "bisected finding"),
                    count([](const Item& item) { return item.releases && item.releases->is_fixed(); })));
  }
  return lines;
}

Json Digest::to_json() const {
  Json findings = Json::array();
  for (const Item& item : items) {
    Json& entry = findings.emplace_back(Json{{"id", item.finding.id},
                                             {"kind", item.finding.kind},
                                             {"severity", item.finding.severity},
                                             {"title", item.finding.title},
                                             {"path", fs::absolute(item.folder()).lexically_normal()},
                                             {"count", item.finding.count},
                                             {"known", item.known.has_value()}});
    if (item.known) entry.update({{"reason", item.known->reason}, {"link", item.known->link}});
    if (!item.run->build.baselines.empty()) entry["regression"] = true;
    if (item.releases) entry["releases"] = *item.releases;
    if (item.occurrences) entry["occurs_in"] = *item.occurrences;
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
  Json all{{"cases", sum.cases},
           {"cpu_seconds", sum.cpu_seconds},
           {"skipped", sum.skipped},
           {"findings", findings},
           {"new_findings", new_count()},
           {"fixed", to_list(fixed)},
           {"unseen", to_list(unseen)},
           {"shortfall", shortfalls.empty() ? Json() : Json(fmt::to_string(fmt::join(shortfalls, "; ")))}};
  for (const History& run : runs) {
    if (!run.build.baselines.empty())
      all["shared_failures"] = all.value("shared_failures", 0LL) + shared_in(run);
  }
  return all;
}

}  // namespace jostle
