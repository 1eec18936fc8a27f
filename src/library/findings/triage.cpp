#include "library/findings/triage.hpp"

#include "library/findings/reducer.hpp"
#include "library/findings/signature.hpp"
#include "library/findings/write_up.hpp"

namespace jostle::library {
namespace {

/// A fault that never repeats must not eat the budget.
constexpr int most_confirmations = 3;
/// The share of the time limit that a hang gets while it is reduced. The result is confirmed with all of it.
constexpr double hang_patience = 0.1;

}  // namespace

void Triage::learn(const std::string& id, const Json& pattern) {
  for (const Json& signature : pattern.at("signatures")) known_.try_emplace(signature, id);
}

std::optional<Fault> Triage::recurs(const Program& program, const Fault& fault) {
  std::vector<const Oracle*> oracles;
  if (const Oracle* oracle = catalogue_.oracle(fault.oracle)) oracles.push_back(oracle);
  // Whatever else a candidate does, it is not worth waiting long for.
  const double patience =
      fault.verdict == "timeout" ? std::max(hang_patience, 0.2 / settings_.caps.seconds) : 0.5;
  for (const Fault& now : executor_.run(program, oracles, false, patience).faults) {
    if (is_same_fault(fault, now, catalogue_)) return now;
  }
  return std::nullopt;
}

Triage::Evidence Triage::reduced(const Program& program, const Fault& fault) {
  Fault latest = fault;
  const Oracle* oracle = catalogue_.oracle(fault.oracle);
  const bool is_slow = fault.verdict == "timeout" || (oracle != nullptr && oracle->compiles);
  const auto still_fails = [&](const Program& candidate) {
    const std::optional<Fault> now = recurs(candidate, latest);
    if (now) latest = *now;
    return now.has_value();
  };
  Program small = reduce(program, {.clean = [&](const std::string& text) { return executor_.clean(text); },
                                   .still_fails = still_fails,
                                   .literals = [&](const Program& each) { return executor_.literals(each); },
                                   .attempts = settings_.reduce_attempts / (is_slow ? 5 : 1)});
  return {std::move(small), latest};
}

bool Triage::confirm(Evidence& evidence) {
  evidence.script = executor_.reproducer(evidence.program, evidence.fault);
  const std::string& verdict = evidence.fault.verdict;
  return executor_.run_script(evidence.script).verdict ==
         (verdict.starts_with("wrong") ? "wrong-result" : verdict);
}

std::optional<Triage::Evidence> Triage::investigate(const Program& program, const Fault& fault) {
  if (!recurs(program, fault)) return std::nullopt;
  Evidence small = reduced(program, fault);
  if (known_.contains(signature_of(small.fault, catalogue_)) || confirm(small)) return small;
  // Reduction takes a bad access to the very edge, where a fresh heap may not show it.
  Evidence whole{program, fault};
  if (fault.verdict == "crash" && small.program.text != program.text && confirm(whole)) return whole;
  return std::nullopt;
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
    const std::optional<Evidence> evidence = investigate(program, fault);
    if (!evidence) {
      ++failed_confirmations_[signature];
      report.saved_case = {{"program.py", program.text + "\n"},
                           {"failure.txt", fmt::format("{}: {}\n", signature, fault.detail)}};
      continue;
    }
    // Reduction may have moved the fault, and then it goes by both signatures.
    const std::string final_signature = signature_of(evidence->fault, catalogue_);
    if (!known_.contains(final_signature)) {
      Json origin{{"seed", settings_.seed}, {"case_index", index}, {"set", settings_.given}};
      for (const Json& accepted : settings_.accepted) {
        const Words signatures = accepted.at("pattern").value("signatures", Words());
        if (contains(signatures, final_signature) || contains(signatures, signature))
          origin["id"] = accepted.at("id");
      }
      report.finding = write_up(evidence->program, evidence->fault, evidence->script, catalogue_,
                                executor_.build(), origin);
      known_[final_signature] = report.finding->id = origin.value("id", report.finding->id);
    }
    report.matched = known_[signature] = known_.at(final_signature);
    report.pattern = {{"signatures", {signature, final_signature}}};
    return;
  }
  if (report.matched.empty()) report.skipped = "flaky";
}

}  // namespace jostle::library
