#include "library/compiled/file_triage.hpp"

#include <fmt/ranges.h>

#include "library/compiled/file_write_up.hpp"

namespace jostle::library {

const KnownFaults::Entry* FileTriage::explain(const Diagnosis& diagnosis) {
  if (const KnownFaults::Entry* entry = known.match_error(diagnosis.fault)) return entry;
  KnownFaults::Entry* entry = known.suspect(diagnosis.features(), diagnosis.fault);
  if (entry == nullptr) return nullptr;
  // Without the step that completes its features, and what depends on that, the program must pass.
  const Program& program = diagnosis.program;
  std::set<std::string> missing = entry->pattern.features;
  for (const std::string& trait : program.traits) missing.erase(trait);
  missing.erase("dynamic sizes");
  std::vector<Edit> edits;
  std::set<std::string> lost;
  for (const Statement& step : program.statements) {
    const bool was_missing = !missing.empty();
    for (const std::string& feature : step.features) missing.erase(feature);
    const bool depends =
        std::ranges::any_of(step.reads, [&](const std::string& name) { return lost.contains(name); });
    if (step.role == "step" && (depends || (was_missing && missing.empty()))) {
      edits.push_back({step.whole, "pass"});
      if (!step.assigns.empty()) lost.insert(step.assigns);
    } else if (step.role == "result" && depends) {
      Words kept = step.reads;
      std::erase_if(kept, [&](const std::string& name) { return lost.contains(name); });
      edits.push_back({step.whole, fmt::format("return [{}]", fmt::join(kept, ", "))});
    }
  }
  if (edits.empty() || !judge_.judge(program.edited(edits), diagnosis.way).passes()) return nullptr;
  ++entry->repeats;
  return entry;
}

std::string FileTriage::identify(const FaultPattern& pattern) const {
  std::set<std::string> taken;
  for (const auto& [id, stored] : settings_.accepted) {
    if (stored.contains("stage") && stored.get<FaultPattern>().covers(pattern)) return id;
    taken.insert(id);
  }
  const auto is_operation = [](const std::string& each) {
    return !contains(std::array{"booleans", "float64", "gradients", "integers"}, each) &&
           !mentions(each, " ");
  };
  // The longest name tends to be that of the least common operation.
  const auto operation = std::ranges::max_element(
      pattern.features, {}, [&](const std::string& each) { return is_operation(each) ? each.size() : 0; });
  // The id of an error must be the same whichever program showed it.
  const std::string& signature = pattern.signatures.front();
  const std::string subject = signature == pattern.error ? signature.substr(signature.rfind(' ') + 1)
                              : operation != pattern.features.end() && is_operation(*operation)
                                  ? *operation
                                  : pattern.stage;
  for (std::size_t serial = 0;; ++serial) {
    std::string id = fmt::format("{}-{:08x}", family_of(subject).substr(0, 32),
                                 stable_hash(signature + std::string(serial, '+')) >> 32);
    if (!taken.contains(id)) return id;
  }
}

void FileTriage::examine(Diagnosis diagnosis, std::int64_t index, Supervisor& supervisor,
                         CaseReport& report) {
  const auto is_known = [&](const KnownFaults::Entry* entry) {
    if (entry != nullptr) (entry->id.empty() ? report.skipped = "tier-only" : report.matched = entry->id);
    return entry != nullptr;
  };
  const auto is_known_now = [&] {
    supervisor.catch_up();
    FaultPattern pattern = FaultPattern::of(diagnosis);
    const KnownFaults::Entry* entry = known.match(pattern);
    if (entry == nullptr) return false;
    // Another form of the fault is worth avoiding too.
    if (!entry->is_in(pattern.features)) known.add(entry->id, pattern);
    return is_known(entry);
  };
  const auto skip = [&](const char* reason, const std::string& why) {
    report.skipped = reason;
    report.saved_case = {{"program.py", diagnosis.program.text + "\n"},
                         {"failure.txt", fmt::format("{}, in the tier {}: {}\n", why, diagnosis.way.tier,
                                                     diagnosis.fault.detail)}};
  };
  const auto is_old = [&](Novelty novelty) {
    if (novelty == Novelty::shared) report.counters[shared_failures] = 1;
    if (novelty == Novelty::flaky) skip("flaky", "It seldom fails again");
    return novelty != Novelty::regression;
  };
  diagnosis.precedent = judge_.precedent(diagnosis.program.text, diagnosis.way, diagnosis.fault);
  if (diagnosis.precedent == Precedent::fails && is_old(Novelty::shared)) return;
  supervisor.catch_up();
  if (is_known(explain(diagnosis)) || is_old(diagnosis.novelty())) return;
  const std::string tier = diagnosis.way.tier;
  const std::string whole = diagnosis.program.text;
  diagnosis.find_stage();
  if (diagnosis.way.tier == tier && !diagnosis.shows(whole, diagnosis.way) &&
      diagnosis.precedent != Precedent::fails)
    return skip("flaky", "It failed once, and not when it was run again");
  // Some graphs that the passes leave are fit only to be lowered.
  if (tier == "passes" && diagnosis.way.tier == tier && contains(judge_.tiers(), "inductor") &&
      !judge_.judge(whole, {"inductor", diagnosis.way.dynamic}).fault)
    return skip("tier-only", "It does not fail once it is lowered");
  diagnosis.reduce_coarsely(settings_.attempts);
  diagnosis.find_stage();
  if (diagnosis.precedent == Precedent::fails && is_old(Novelty::shared)) return;
  if (is_known_now()) return;
  diagnosis.find_part();
  if (is_known_now()) return;
  diagnosis.reduce_finely(settings_.attempts / 4);
  diagnosis.make_ordinary();
  if (is_known_now()) return;
  const Confirmation script = diagnosis.confirm();
  if (script == Confirmation::unclear) return skip("inconclusive", "Its script fails in another way");
  if (script == Confirmation::passes) {
    known.add("", FaultPattern::of(diagnosis));
    return skip("tier-only", "It does not fail under plain torch.compile in a fresh process");
  }
  if (is_known_now() || is_old(diagnosis.novelty())) return;
  const FaultPattern pattern = FaultPattern::of(diagnosis);
  // What clang says of a kernel is not what the user will see.
  if (diagnosis.fault.detail.starts_with("KernelError"))
    diagnosis.shows(diagnosis.program.text, {"stock", diagnosis.way.dynamic});
  Words dimensions = rules_.dimensions_of(diagnosis.program.text);
  if (diagnosis.way.dynamic == true && !contains(dimensions, "sizes")) dimensions.emplace_back("sizes");
  if ((mentions(diagnosis.part, "passes") || mentions(diagnosis.part, "pattern")) &&
      !contains(dimensions, "patterns"))
    dimensions.emplace_back("patterns");
  Json origin = settings_.origin;
  // A finding gives way to a simpler form of itself. One that is accepted does not cover a wider fault.
  report.matched = known.narrower_than(pattern);
  if (report.matched.empty() ||
      std::ranges::count(settings_.accepted, report.matched, &FindingPattern::id) > 0)
    report.matched = identify(pattern);
  origin.update({{"id", report.matched},
                 {"case_index", index},
                 {"signature", pattern.signatures.front()},
                 {"tier", tier},
                 {"dimensions", dimensions}});
  if (judge_.baseline) origin["baseline"] = judge_.baseline->build();
  if (diagnosis.precedent == Precedent::cannot_run) origin["new_feature"] = true;
  report.finding = write_up(diagnosis, judge_.build(), origin);
  report.pattern = pattern;
  report.pattern.update(
      {{"merit", {-std::ssize(pattern.features)}}, {"tier", tier}, {"dimensions", dimensions}});
  known.add(report.matched, pattern);
}

}  // namespace jostle::library
