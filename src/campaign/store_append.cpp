// How a store takes in a run that was made apart.
#include "base/paths.hpp"
#include "campaign/database.hpp"
#include "campaign/front.hpp"

namespace jostle {
namespace {

/// The cases under `from`, which are named by their index, with `offset` added to it.
void copy_cases(const fs::path& from, const fs::path& to, std::int64_t offset) {
  require_no_link_in(from);
  std::error_code missing;
  for (const fs::directory_entry& entry : fs::directory_iterator(from, missing)) {
    const std::string name = entry.path().filename();
    if (const std::optional<double> index = parse_number(name))
      write_folder(to / fmt::format("{:0{}}", std::llround(*index) + offset, name.size()),
                   read_folder(entry));
  }
}

}  // namespace

void Store::append(History run, const std::map<std::string, std::string>& ids) {
  Json support = facts_[fact::support];
  run.front().prepare_merge(run, support);
  set(fact::support, support);

  const std::int64_t offset = next_case_;
  const std::int64_t attempts = totals_.attempts();
  const double seconds = totals_.seconds;
  const auto id_of = [&](const std::string& id) { return ids.contains(id) ? ids.at(id) : id; };

  std::map<std::string, FindingPattern> best_patterns;
  for (const FindingPattern& each : run.patterns) {
    FindingPattern& best = best_patterns[each.id];
    if (best.pattern.is_null() || best.merit() < each.merit()) best = each;
  }
  for (std::size_t i = 0; i < run.totals.findings.size(); ++i) {
    Finding finding = run.totals.findings[i];
    read_unlinked_record(run.folder_of(finding));
    finding.files = read_folder(run.folder_of(finding));
    // The files of a finding name its id, so they cannot stand for another.
    record_finding({.matched = id_of(finding.id),
                    .pattern = best_patterns[finding.id].pattern,
                    .finding = ids.contains(finding.id) ? std::nullopt : std::optional(finding),
                    .index = attempts + run.discoveries[i].attempts - 1,
                    .cases = finding.count},
                   seconds + run.discoveries[i].seconds);
  }
  for (const auto& [id, pattern] : run.patterns) record_pattern({id_of(id), pattern});

  for (const auto& [signal, reaches] : run.coverage) {
    for (const auto& [key, first] : reaches) {
      if (!reached_[signal].insert(key).second) continue;
      execute(*database_, "INSERT INTO coverage VALUES (?, ?, ?, ?)", signal, key, attempts + first.attempts,
              seconds + first.seconds);
      ++totals_.coverage[signal];
    }
  }

  if (!run.totals.measures.is_null()) {
    const Json before = totals_.measures.is_null() ? Json::object() : totals_.measures;
    for (const auto& [moment, coverage, faults] : run.timeline) {
      execute(*database_, "INSERT OR REPLACE INTO timeline VALUES (?, ?, ?, ?)", attempts + moment.attempts,
              seconds + moment.seconds, std::max(coverage, before.value("coverage", 0.0)),
              faults + before.value("faults", std::int64_t{0}));
    }
    run.front().add_measures(totals_.measures, run.totals.measures);
  }

  copy_cases(run.folder / corpus_folder, folder_ / corpus_folder, offset);
  for (const auto& [reason, count] : run.totals.skipped) {
    totals_.skipped[reason] += count;
    if (is_plain_name(reason)) copy_cases(run.folder / reason, folder_ / reason, offset);
  }
  for (const auto& [name, amount] : run.totals.counters) totals_.counters[name] += amount;
  totals_.cases += run.totals.cases;
  next_case_ += run.facts[fact::progress].next_case;
  totals_.seconds += run.totals.seconds;
  totals_.cpu_seconds += run.totals.cpu_seconds;
}

}  // namespace jostle
