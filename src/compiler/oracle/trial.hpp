#pragma once

#include "compiler/oracle/oracle.hpp"
#include "protocol/baseline.hpp"

namespace jostle {

/// A case that is ready to be run on a target and judged. If the target has a baseline, a verdict is a
/// failure only for a regression, so that all which reduces or compares failures keeps that.
struct Trial {
  /// Runs the reference unless its `first_run` is given, writes the model and validates it. Throws a
  /// NoAnswer.
  explicit Trial(Graph source, std::int64_t element_limit = max_elements,
                 std::optional<Interpreter> first_run = {});
  /// For a model that was validated as the user wrote it.
  Trial(Graph source, std::string source_model, std::optional<Interpreter> first_run = {});

  Graph graph;
  Oracle oracle;
  std::string model;

  /// In the graph and the model alike.
  void set_settings(std::map<std::string, std::string> settings);

  Judgement run(Target& target, const Mode& mode, int members = all_members);
  /// Runs it with optimisation off and on, and gives the verdict on both.
  Judgement examine(Target& target, int members = all_members);
  /// A cheap first look, whose failures are only suspicions. If the `optimized` run passes, the case is
  /// run with optimisation off only if `both_modes` is set.
  Judgement screen(Target& target, const Outcome& optimized, bool both_modes);
  /// The same, with that run still to make.
  Judgement screen(Target& target, bool both_modes);
  /// Without a baseline, it `passes`. The baseline is asked only once.
  Precedent precedent(const Target& target);
  bool was_shared() const { return precedent_ == Precedent::fails; }
  /// The case as a folder.
  Files files() const;
  /// The same without the outputs, which the reference can give again.
  Files input_files() const;

 private:
  /// The oracle's verdict, unless the target does not claim to get this case right.
  Judgement judge_one(const Target& target, const Outcome& outcome, bool optimized, int members);
  /// The same for the first of the target's models that fails, unless the fault is another program's.
  Judgement judge(Target& target, const Outcome& outcome, bool optimized, int members);
  Judgement combine(Target& target, Judgement plain, Judgement optimized, int members);
  /// The same for the first of the target's `tries` that fails, or else for the last.
  Judgement judge_tries(Target& target, const Mode& mode, int members);
  /// Whether the `outcome` is what oracle/steps.hpp vouches for. The target is asked only once.
  bool comes_of_right_steps(const Outcome& outcome, Target& target);
  Judgement run_alone(Target& target, const Mode& mode, int members);
  /// `optimized` is the mode in which the target would have called it unsupported.
  Judgement against_baseline(const Target& target, Judgement own, bool optimized);

  std::optional<Precedent> precedent_;
  std::map<const Target*, std::optional<std::vector<Tensor>>> right_steps_;
};

/// Nothing if the graph has no answer, as an edited one often does not.
std::optional<Trial> try_trial(Graph graph);

}  // namespace jostle
