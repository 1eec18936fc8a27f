#include "campaign/merge.hpp"

#include "campaign/front.hpp"
#include "process/interrupt.hpp"

namespace jostle {
namespace {

/// The ids of the runs of `fuzz` that it consists of.
std::set<std::string> parts_of(const History& run) {
  if (run.facts.has(fact::parts)) return run.facts[fact::parts];
  return {run.facts.has(fact::id) ? run.facts[fact::id] : fs::canonical(run.folder).string()};
}

/// Leaves out what would be counted twice, and returns the parts of the rest.
std::set<std::string> drop_repeats(std::vector<History>& runs, const OnNote& on_note) {
  std::vector<History*> largest_first;
  largest_first.reserve(runs.size());
  for (History& run : runs) largest_first.push_back(&run);
  std::ranges::stable_sort(largest_first, std::greater(), [](const History* run) {
    return std::pair(parts_of(*run).size(), run->totals.attempts());
  });
  std::set<std::string> all;
  for (History* run : largest_first) {
    const std::set<std::string> parts = parts_of(*run);
    const auto fresh =
        std::ranges::count_if(parts, [&](const std::string& id) { return all.insert(id).second; });
    if (fresh > 0 && fresh < std::ssize(parts))
      throw InputError("{}: shares only some of its runs with another; merge the original runs",
                       run->folder.string());
    if (fresh > 0 && !run->support.is_null()) continue;
    on_note(fmt::format("Leaving out {}, which {}", run->folder.string(),
                        fresh > 0 ? "ended during set-up" : "another of the runs holds already"));
    run->support = nullptr;
  }
  std::erase_if(runs, [](const History& run) { return run.support.is_null(); });
  if (runs.empty()) throw InputError("there is nothing to merge");
  return all;
}

void require_alike(const std::vector<History>& runs) {
  const auto subject = [](const History& run) { return run.front().subject_of(run); };
  for (const History& run : runs) {
    if (subject(run) == subject(runs.front())) continue;
    throw InputError("{} tested {}, and {} tested {}; `jostle report` shows such runs side by side",
                     runs.front().folder.string(), subject(runs.front()), run.folder.string(), subject(run));
  }
}

/// The findings of `run` that the store has under another id.
Aliases aliases_of(const History& run, const Store& store, const FaultMatcher& match) {
  Aliases ids = match(store.patterns(), run.patterns);
  for (const Finding& finding : store.totals().findings) ids.erase(finding.id);
  // An accepted finding keeps the id by which it is accepted.
  for (const std::string& id : run.facts[fact::known]) ids.erase(id);
  return ids;
}

void fill(Store& store, const std::vector<History>& runs) {
  store.set(fact::options, runs.front().options);
  store.set(fact::build, runs.front().build);
  store.set(fact::support, runs.front().support);
  std::set<std::string> known;
  std::set<Acceptance> accepted;
  Occurrences occurrences;
  const FaultMatcher match = runs.front().front().make_matcher();
  for (const History& run : runs) {
    throw_if_interrupted();
    store.append(run, aliases_of(run, store, match));
    known.merge(run.facts[fact::known]);
    occurrences.merge(run.facts[fact::occurrences]);
    for (const Acceptance& entry : run.facts[fact::accepted]) accepted.insert(entry);
  }
  store.set(fact::known, known);
  if (!occurrences.empty()) store.set(fact::occurrences, occurrences);
  store.set(fact::accepted, {accepted.begin(), accepted.end()});
  // The only commit, so that a merge that is killed cannot pass for a whole one.
  store.commit();
}

}  // namespace

void merge_runs(std::vector<History> runs, const fs::path& out, const OnNote& on_note) {
  require_unused_folder(out);
  std::set<std::string> shortfalls;
  for (const History& run : runs) shortfalls.merge(run.facts[fact::shortfalls]);
  const std::set<std::string> parts = drop_repeats(runs, on_note);
  require_alike(runs);
  const bool existed = fs::exists(out);
  std::optional<Store> store(std::in_place, out, /*resume=*/false);
  try {
    store->set(fact::parts, parts);
    store->set(fact::shortfalls, shortfalls);
    fill(*store, runs);
  } catch (...) {
    store.reset();
    std::error_code ignored;
    for (const fs::path& entry : std::vector<fs::path>(fs::directory_iterator(out, ignored), {}))
      fs::remove_all(entry, ignored);
    if (!existed) fs::remove(out, ignored);
    throw;
  }
}

}  // namespace jostle
