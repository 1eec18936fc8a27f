#include "library/findings/triage.hpp"

#include "library/findings/controls.hpp"
#include "library/findings/reducer.hpp"
#include "library/findings/signature.hpp"
#include "library/findings/write_up.hpp"

namespace jostle::library {
namespace {

/// A fault that never repeats must not eat the budget.
constexpr int most_confirmations = 3;
/// The share of the time limit that a hang gets while it is reduced. The result is confirmed with all of it.
constexpr double hang_patience = 0.1;
constexpr std::size_t most_controls = 6;
constexpr int control_attempts = 20;

}  // namespace

void Triage::learn(const std::string& id, const Json& pattern) {
  for (const Json& signature : pattern.at("signatures")) known_.try_emplace(signature, id);
}

Outcome Triage::run(const Program& program, const std::string& oracle, bool awaits_hang) {
  std::vector<const Oracle*> oracles;
  if (const Oracle* named = catalogue_.oracle(oracle)) oracles.push_back(named);
  // Whatever else a candidate does, it is not worth waiting long for.
  const double patience = awaits_hang ? std::max(hang_patience, 0.2 / settings_.caps.seconds) : 0.5;
  return executor_.run(program, oracles, false, patience);
}

bool Triage::is_slow(const Fault& fault) const {
  const Oracle* oracle = catalogue_.oracle(fault.oracle);
  return fault.verdict == Verdict::timeout || (oracle != nullptr && oracle->compiles);
}

std::optional<Fault> Triage::recurs(const Program& program, const Fault& fault) {
  for (const Fault& now : run(program, fault.oracle, fault.verdict == Verdict::timeout).faults) {
    if (is_same_fault(fault, now, catalogue_)) return now;
  }
  return std::nullopt;
}

Triage::Evidence Triage::reduced(const Program& program, const Fault& fault) {
  Fault latest = fault;
  const auto still_fails = [&](const Program& candidate) {
    const std::optional<Fault> now = recurs(candidate, latest);
    if (now) latest = *now;
    return now.has_value();
  };
  Program small = reduce(
      program, {.clean = [&](const std::string& text) { return executor_.clean(text); },
                .still_fails = still_fails,
                .moves = moves_for_script([&](const Program& each) { return executor_.literals(each); }),
                .attempts = settings_.reduce_attempts / (is_slow(fault) ? 5 : 1)});
  return {std::move(small), latest};
}

bool Triage::confirm(Evidence& evidence) {
  evidence.script = executor_.reproducer(evidence.program, evidence.fault);
  const Verdict verdict = evidence.fault.verdict;
  return executor_.run_script(evidence.script).verdict ==
         (is_stop(verdict) ? verdict : Verdict::wrong_result);
}

std::optional<Triage::Evidence> Triage::investigate(const Program& program, const Fault& fault) {
  if (!recurs(program, fault)) return std::nullopt;
  Evidence small = reduced(program, fault);
  if (known_.contains(signature_of(small.fault, catalogue_)) || confirm(small)) return small;
  // Reduction takes a bad access to the very edge, where a fresh heap may not show it.
  Evidence whole{program, fault};
  if (fault.verdict == Verdict::crash && small.program.text != program.text && confirm(whole)) return whole;
  return std::nullopt;
}

Words Triage::controls_of(const Evidence& evidence) {
  const Fault& fault = evidence.fault;
  Words controls;
  // Whether damage shows is luck, so a program that passes tells nothing.
  if (fault.is_heap_damage()) return controls;
  int attempts = control_attempts / (is_slow(fault) ? 4 : 1);
  for (const std::string& text : control_candidates(evidence.program, catalogue_.dialect)) {
    if (controls.size() == most_controls || attempts-- == 0) break;
    const Program program = executor_.clean(text);
    if (program.text.empty()) continue;
    const Outcome outcome = run(program, fault.oracle, fault.verdict == Verdict::timeout);
    if (outcome.has_returned() && outcome.faults.empty() &&
        (fault.api.empty() || outcome.trace.reached(fault.api)))
      controls.push_back(program.text);
  }
  return controls;
}

std::optional<Triage::Evidence> Triage::failed_control(const std::string& id, const Fault& fault) {
  for (const FindingPattern& accepted : settings_.accepted) {
    const Json& pattern = accepted.pattern;
    if (accepted.id != id || !pattern.contains("controls")) continue;
    for (const Json& text : pattern.at("controls")) {
      const Program program = executor_.clean(text);
      for (const Fault& now :
           run(program, pattern.value("oracle", ""), fault.verdict == Verdict::timeout).faults) {
        if (signature_of(now, catalogue_) != signature_of(fault, catalogue_)) continue;
        // It is not reduced, since that could lead back to the accepted form.
        if (Evidence wider{program, now}; confirm(wider)) return wider;
      }
    }
  }
  return std::nullopt;
}

std::string Triage::identify(Evidence& evidence, const std::string& first_signature) {
  const std::string signature = signature_of(evidence.fault, catalogue_);
  std::set<std::string> taken;
  std::set<std::string> alike;
  for (const FindingPattern& accepted : settings_.accepted) {
    const std::string id = accepted.id;
    const Words signatures = accepted.pattern.value("signatures", Words());
    taken.insert(id);
    if (contains(signatures, signature) || contains(signatures, first_signature)) alike.insert(id);
  }
  std::optional<Evidence> wider;
  for (const std::string& id : alike) {
    wider = failed_control(id, evidence.fault);
    if (!wider) return id;
  }
  if (wider) evidence = std::move(*wider);
  const std::string library = executor_.build().at("name");
  for (int serial = 0;; ++serial) {
    if (std::string id = finding_id(library, signature, serial); !taken.contains(id)) return id;
  }
}

void Triage::examine(const Program& program, const std::vector<Fault>& faults, std::int64_t index,
                     Supervisor& supervisor, CaseReport& report) {
  const auto is_new = [&](const Fault& fault) { return !known_.contains(signature_of(fault, catalogue_)); };
  if (std::ranges::any_of(faults, is_new)) supervisor.catch_up();
  for (const Fault& fault : faults) {
    const std::string signature = signature_of(fault, catalogue_);
    if (!is_new(fault)) {
      report.matched = known_.at(signature);
      continue;
    }
    if (failed_confirmations_[signature] >= most_confirmations) continue;
    std::optional<Evidence> evidence = investigate(program, fault);
    if (!evidence) {
      ++failed_confirmations_[signature];
      report.saved_case = {
          {"program.py", program.text + "\n"},
          {"failure.txt", fmt::format("{}: {}\nIt did not fail again, or not in a fresh interpreter.\n",
                                      signature, fault.detail)}};
      continue;
    }
    // Reduction may have moved the fault, and then it goes by both signatures.
    const std::string final_signature = signature_of(evidence->fault, catalogue_);
    report.pattern = {{"signatures", {signature, final_signature}}};
    if (!known_.contains(final_signature)) {
      const std::string id = known_[final_signature] = identify(*evidence, signature);
      const Words controls = controls_of(*evidence);
      const Json origin{{"id", id},
                        {"seed", settings_.seed},
                        {"case_index", index},
                        {"set", settings_.given},
                        {"controls", controls}};
      report.finding = write_up(evidence->program, evidence->fault, evidence->script, catalogue_,
                                executor_.build(), origin);
      report.pattern.update({{"oracle", evidence->fault.oracle}, {"controls", controls}});
    }
    report.matched = known_[signature] = known_.at(final_signature);
    return;
  }
  if (report.matched.empty()) report.skipped = "flaky";
}

}  // namespace jostle::library
