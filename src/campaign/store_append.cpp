// How a store takes in a run that was made apart.
#include "base/paths.hpp"
#include "campaign/database.hpp"
#include "campaign/history.hpp"
#include "campaign/job.hpp"
#include "campaign/measures.hpp"

namespace jostle {
namespace {

/// A library run numbers the APIs that it reached by their place in its list of targets. Adds those of `run`
/// to the list in `support`, and gives their places there.
std::vector<std::int64_t> join_targets(Json& support, const History& run) {
  std::vector<std::int64_t> places;
  if (fuzzer_of(run.options) != "library") return places;
  auto& targets = support["targets"].get_ref<Json::array_t&>();
  for (const Json& name : run.support.at("targets")) {
    places.push_back(std::ranges::find(targets, name) - targets.begin());
    if (places.back() == std::ssize(targets)) targets.push_back(name);
  }
  return places;
}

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

void Store::append(const History& run, const std::map<std::string, std::string>& ids) {
  const std::int64_t offset = next_case_;
  const std::int64_t attempts = totals_.attempts();
  const double seconds = totals_.seconds;
  const auto id_of = [&](const std::string& id) { return ids.contains(id) ? ids.at(id) : id; };

  std::map<std::string, Json> best_patterns;
  for (const Json& each : run.patterns) {
    Json& best = best_patterns[each.at("id")];
    if (best.is_null() || best.value("merit", Json()) < each.at("pattern").value("merit", Json()))
      best = each.at("pattern");
  }
  for (std::size_t i = 0; i < run.totals.findings.size(); ++i) {
    Finding finding = run.totals.findings[i];
    read_unlinked_finding(run.folder_of(finding));
    finding.files = read_folder(run.folder_of(finding));
    record_finding({.matched = id_of(finding.id),
                    .pattern = best_patterns[finding.id],
                    .finding = finding,
                    .index = attempts + run.discoveries[i].attempts - 1,
                    .cases = finding.count},
                   seconds + run.discoveries[i].seconds);
  }
  for (const Json& each : run.patterns) record_pattern(id_of(each.at("id")), each.at("pattern"));

  Json support = get("support");
  const std::vector<std::int64_t> places = join_targets(support, run);
  set("support", support);
  for (const auto& [signal, reaches] : run.coverage) {
    for (const auto& [own_key, first] : reaches) {
      const std::int64_t key = signal == "apis" ? places.at(own_key) : own_key;
      if (!reached_[signal].insert(key).second) continue;
      execute(*database_, "INSERT INTO coverage VALUES (?, ?, ?, ?)", signal, key, attempts + first.attempts,
              seconds + first.seconds);
      ++totals_.coverage[signal];
    }
  }

  if (Json measures = run.totals.measures; !measures.is_null()) {
    const Json before = totals_.measures.is_null() ? Json::object() : totals_.measures;
    for (const auto& [moment, coverage, faults] : run.timeline) {
      execute(*database_, "INSERT OR REPLACE INTO timeline VALUES (?, ?, ?, ?)", attempts + moment.attempts,
              seconds + moment.seconds, std::max(coverage, before.value("coverage", 0.0)),
              faults + before.value("faults", std::int64_t{0}));
    }
    measures.erase("turn");
    measures.erase("memory");
    measures.emplace("class_count", run.support.at("class_names").size());
    add_measures(totals_.measures, measures);
  }

  copy_cases(run.folder / corpus_folder, folder_ / corpus_folder, offset);
  for (const auto& [reason, count] : run.totals.skipped) {
    totals_.skipped[reason] += count;
    if (is_plain_name(reason)) copy_cases(run.folder / reason, folder_ / reason, offset);
  }
  for (const auto& [name, amount] : run.totals.counters) totals_.counters[name] += amount;
  totals_.cases += run.totals.cases;
  next_case_ += run.fact("progress").at("next_case").get<std::int64_t>();
  totals_.seconds += run.totals.seconds;
  totals_.cpu_seconds += run.totals.cpu_seconds;
}

}  // namespace jostle
