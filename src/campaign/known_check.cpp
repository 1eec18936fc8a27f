#include "campaign/known_check.hpp"

#include "campaign/front.hpp"

namespace jostle {
namespace {

/// A bad access to memory need not show each time.
constexpr int passes_to_be_fixed = 3;

bool is_about(const KnownEntry& entry, const std::string& fuzzer, const Build& build) {
  const auto is_named = [&](const Build& each) { return lower_case(each.name) == lower_case(entry.target); };
  return (entry.fuzzer.empty() || entry.fuzzer == fuzzer) &&
         (entry.target.empty() || std::ranges::any_of(build.each(), is_named));
}

KnownState state_of(const KnownEntry& entry, Job& job, const Front& front, const OnNote& on_note) {
  if (entry.folder.empty()) return KnownState::unchecked;
  std::string trouble;
  try {
    const Record record = read_record(entry.folder);
    if (record.fuzzer != front.traits.name ||
        &front_named(record.fuzzer).variant_for(record.fields) != &front)
      return KnownState::other;
    for (int passes = 0; passes < passes_to_be_fixed && trouble.empty(); ++passes) {
      for (const CaseVerdict& each : job.ask(message::Replay{entry.folder}).verdicts) {
        if (is_failure(each.verdict)) return KnownState::fails;
        if (each.verdict != Verdict::pass) trouble = fmt::format("its verdict is {}", each.verdict);
      }
    }
    if (trouble.empty()) return KnownState::fixed;
  } catch (const InputError& error) {
    trouble = error.what();
  } catch (const JobDied& death) {
    trouble = death.what();
  }
  on_note(fmt::format("Cannot tell whether {} still fails: {}", entry.id, trouble));
  return KnownState::unchecked;
}

}  // namespace

void check_known(Store& store, const Options& options, const std::vector<KnownEntry>& entries,
                 const OnNote& on_note) {
  const std::string fuzzer = options[option::fuzzer];
  std::set<std::string> ids;
  std::vector<Acceptance> accepted;
  std::vector<Accuracy> accuracies;
  FindingPatterns patterns;
  Job job(options);
  const Build build = job.build();
  for (const KnownEntry& entry : entries) {
    if (entry.id.empty()) {
      accuracies.push_back(entry.accuracy);
      continue;
    }
    const KnownState state =
        is_about(entry, fuzzer, build) ? state_of(entry, job, front_of(options), on_note) : KnownState::other;
    ids.insert(entry.id);
    accepted.push_back(entry.as_acceptance(state));
    if (state == KnownState::fixed) {
      // What resembles a fault that has been fixed is a new one, and must not get its id.
      patterns.push_back({entry.id, Json::object()});
    } else if (state != KnownState::other) {
      std::ranges::copy(entry.patterns(), std::back_inserter(patterns));
    }
  }
  store.set(fact::known, ids);
  store.set(fact::accepted, accepted);
  store.set(fact::accepted_patterns, patterns);
  store.set(fact::accepted_accuracies, accuracies);
}

}  // namespace jostle
