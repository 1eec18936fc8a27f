#pragma once

#include "library/run/executor.hpp"
#include "protocol/fuzzer.hpp"

namespace jostle::library {

/// Takes a program's faults to a finding: matches them with the known ones, or reduces one and confirms it in
/// a fresh interpreter.
class Triage {
 public:
  Triage(Executor& executor, const Catalogue& catalogue, const Settings& settings)
      : executor_(executor), catalogue_(catalogue), settings_(settings) {}

  void learn(const std::string& id, const Json& pattern);
  /// Sets the report's finding, or skips it as `flaky`. A new fault goes before a known one.
  void examine(const Program& program, const std::vector<Fault>& faults, std::int64_t index,
               Supervisor& supervisor, CaseReport& report);

 private:
  struct Evidence {
    Program program;
    Fault fault;
    std::string script;
  };

  Outcome run(const Program& program, const std::string& oracle, bool awaits_hang);
  bool is_slow(const Fault& fault) const;
  std::optional<Fault> recurs(const Program& program, const Fault& fault);
  Evidence reduced(const Program& program, const Fault& fault);
  bool confirm(Evidence& evidence);
  std::optional<Evidence> investigate(const Program& program, const Fault& fault);
  Words controls_of(const Evidence& evidence);
  /// A control of the accepted finding that now has the fault.
  std::optional<Evidence> failed_control(const std::string& id, const Fault& fault);
  /// That of an accepted finding that covers the fault, or else a new one. If the fault has grown wider than
  /// an accepted one, the evidence is replaced with what shows that.
  std::string identify(Evidence& evidence, const std::string& first_signature);

  Executor& executor_;
  const Catalogue& catalogue_;
  const Settings& settings_;
  /// Both by signature.
  std::map<std::string, std::string> known_;
  std::map<std::string, int> failed_confirmations_;
};

}  // namespace jostle::library
