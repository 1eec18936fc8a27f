#pragma once

#include <deque>

#include "compiler/findings/agreement.hpp"
#include "compiler/findings/known.hpp"
#include "compiler/generate/refusals.hpp"
#include "compiler/generate/strategy.hpp"
#include "compiler/settings.hpp"
#include "protocol/fuzzer.hpp"

namespace jostle {

/// Generates a case, judges it on each target, and turns a failure into a finding or a count.
class CompilerFuzzer final : public Fuzzer {
 public:
  /// `blocks` is null if the target's code is not watched. `origin` goes into every finding.json.
  CompilerFuzzer(const Settings& settings, const Support& support, const UserModels& models, Targets targets,
                 const BlockMap* blocks, Json origin);

  /// Whether cases depend on nothing but their index. The findings are then the same for any number of jobs.
  bool keeps_order() const { return keeps_order_; }
  /// A fault that is found again gets the id under which the user accepted it.
  void accept(const std::string& id, const Json& pattern);
  void list(const std::string& id);
  /// These are run as the first cases.
  void start_with(std::vector<fs::path> kept) { kept_ = std::move(kept); }

  void learn(const std::string& id, const Json& pattern) override;
  void adopt(const Files& files, const Json& note) override {
    strategy_->adopt(files, note.at("in_optimizer"));
  }
  CaseReport run_cases(std::int64_t index, std::int64_t end, Supervisor& supervisor) override;
  Files case_at(std::int64_t index) override { return generate(index).files(); }

 private:
  /// A reduced failure, and the finding that it belongs to.
  struct Diagnosis {
    Failure reduced;
    Pattern pattern;
    Agreement agreement;
    KnownFindings::Identity identity;
  };

  /// A case, and how it has fared on a target.
  struct FirstLook {
    std::int64_t index;
    Trial trial;
    Outcome outcome;
    Judgement judgement;
  };

  /// The findings of each target that a `CaseReport::pattern` is about.
  std::vector<KnownFindings*> concerned_by(const Json& pattern);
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
  CaseReport investigate(Target& target, Failure suspect, std::int64_t index, Supervisor& supervisor);
  /// The report on a diagnosis, with the finding if the run lacks that, or has it in a less severe form.
  CaseReport report_on(Diagnosis diagnosis, Target& target, std::int64_t index);
  /// Or else the verdict, if a closer look finds no failure.
  std::variant<Diagnosis, Judgement> diagnose(Failure failure, Target& target, Supervisor& supervisor,
                                              const std::set<std::string>& wider_than = {});
  /// The same, unless it is accepted and one of its controls shows a fault that the run does not have yet.
  Diagnosis widest(Diagnosis diagnosis, Target& target, Supervisor& supervisor,
                   std::set<std::string> narrower = {});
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
  Json origin_;
  bool keeps_order_;
  std::vector<fs::path> kept_;
  /// The cases that are yet to be reported.
  std::deque<FirstLook> ahead_;
  /// Those that were reached by cases that were then drawn again.
  std::vector<std::uint32_t> unreported_blocks_;
  std::int64_t looks_taken_ = 0;
  /// By the target's name.
  std::map<std::string, KnownFindings> known_;
};

}  // namespace jostle
