#pragma once

#include "campaign/fuzzer.hpp"
#include "compiler/feedback/novelty.hpp"
#include "compiler/findings/known.hpp"
#include "compiler/generate/strategy.hpp"
#include "compiler/settings.hpp"

namespace jostle {

/// Generates a case, judges it, and turns a failure into a finding or a count.
class CompilerFuzzer final : public Fuzzer {
 public:
  /// `blocks` is null if the target's code is not watched. `origin` goes into every finding.json.
  CompilerFuzzer(const Settings& settings, const Support& support, const UserModels& models, Target& target,
                 const BlockMap* blocks, Json origin);

  void learn(const std::string& id, const Json& pattern) override { known_.add(id, pattern); }
  void adopt(const Files& files, const Json& note) override {
    strategy_->adopt(files, note.at("in_optimizer"));
  }
  CaseReport run_cases(std::int64_t index, std::int64_t end, Supervisor& supervisor) override;
  Files case_at(std::int64_t index) override { return strategy_->generate(settings_.seed, index).files(); }

 private:
  CaseReport investigate(Failure suspect, std::int64_t index, Supervisor& supervisor);

  Settings settings_;
  Repertoire repertoire_;
  std::unique_ptr<Strategy> strategy_;
  Novelty novelty_;
  Target& target_;
  Json origin_;
  KnownFindings known_;
};

}  // namespace jostle
