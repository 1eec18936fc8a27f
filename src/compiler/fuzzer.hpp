#pragma once

#include <deque>

#include "compiler/generate/refusals.hpp"
#include "compiler/generate/strategy.hpp"
#include "compiler/investigator.hpp"
#include "protocol/fuzzer.hpp"

namespace jostle {

/// Generates a case, judges it on each target, and has its failures investigated.
class CompilerFuzzer final : public Fuzzer {
 public:
  /// `blocks` is null if the target's code is not watched. `origin` goes into every finding.json.
  CompilerFuzzer(const Settings& settings, const Support& support, const UserModels& models, Targets targets,
                 const BlockMap* blocks, Json origin);

  /// Whether cases depend on nothing but their index. The findings are then the same for any number of jobs.
  bool keeps_order() const { return keeps_order_; }
  Investigator& investigator() { return investigator_; }
  /// These are run as the first cases.
  void start_with(std::vector<fs::path> kept) { kept_ = std::move(kept); }

  void learn(const std::string& id, const Json& pattern) override { investigator_.learn(id, pattern); }
  void adopt(const Files& files, const Json& note) override {
    strategy_->adopt(files, note.at("in_optimizer"));
  }
  CaseReport run_cases(std::int64_t index, std::int64_t end, Supervisor& supervisor) override;
  Files case_at(std::int64_t index) override { return generate(index).files(); }

 private:
  /// A case, and how it has fared on a target.
  struct FirstLook {
    std::int64_t index;
    Trial trial;
    Outcome outcome;
    Judgement judgement;
  };

  /// Nothing if it is damaged, or no longer suits the targets.
  std::optional<Trial> kept_case(std::int64_t index);
  Trial generate(std::int64_t index);
  void run(FirstLook& look, Target& target) const;
  void screen(FirstLook& look, Target& target) const;
  /// Fills `ahead_` with the first target's looks at the case `index`, and perhaps at more of those before
  /// `end`.
  void look_ahead(std::int64_t index, std::int64_t end);
  /// Tells the strategy.
  void observe(const FirstLook& look, bool is_wasted);
  /// Whether no target is known to refuse it.
  bool suits(Trial& trial);
  /// Whether the first look at that case is in the target's cheap way.
  bool is_screened(std::int64_t index, const Target& target) const;
  /// Whether the target's refusal of the case has narrowed the repertoire.
  bool learn_from_refusal(Target& target, const Trial& trial, const std::string& message);
  /// Fills in the report's coverage and corpus entry, for a case that reached new blocks. New pairs of
  /// rewrites and new features of operators are no signals: beside code coverage, neither reaches more or
  /// finds more.
  void note_coverage(const Trial& trial, const Outcome& outcome, CaseReport& report) const;
  double seconds_in_targets() const;

  Settings settings_;
  Repertoire repertoire_;
  Refusals refusals_;
  std::unique_ptr<Strategy> strategy_;
  const BlockMap* blocks_;
  Targets targets_;
  bool keeps_order_;
  Investigator investigator_;
  std::vector<fs::path> kept_;
  /// The cases that are yet to be reported.
  std::deque<FirstLook> ahead_;
  /// Those that were reached by cases that were then drawn again.
  std::vector<std::uint32_t> unreported_blocks_;
  std::int64_t looks_taken_ = 0;
};

}  // namespace jostle
