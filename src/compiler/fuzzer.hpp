#pragma once

#include "campaign/fuzzer.hpp"
#include "compiler/findings/known.hpp"
#include "compiler/generate/generator.hpp"
#include "compiler/settings.hpp"

namespace jostle {

/// Generates a case, judges it, and turns a failure into a finding or a count.
class CompilerFuzzer final : public Fuzzer {
 public:
  /// `origin` goes into every finding.json.
  CompilerFuzzer(const Settings& settings, const Support& support, Target& target, Json origin);

  void learn(const std::string& id, const Json& pattern) override { known_.add(id, pattern); }
  CaseReport run_case(std::int64_t index, const CatchUp& catch_up) override;
  Files case_at(std::int64_t index) const override;

 private:
  CaseReport investigate(Failure suspect, std::int64_t index, const CatchUp& catch_up);

  Settings settings_;
  Generator generator_;
  Target& target_;
  Json origin_;
  KnownFindings known_;
};

}  // namespace jostle
