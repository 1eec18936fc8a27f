#include "compiler/fuzzer.hpp"

#include "compiler/findings/write_up.hpp"

namespace jostle {
namespace {

CaseReport report_of(const Judgement& judgement) {
  return {.skipped = judgement.verdict == Verdict::pass ? "" : std::string(format_as(judgement.verdict))};
}

CaseReport flaky(const Failure& failure) {
  CaseReport report{.skipped = "flaky", .saved_case = failure.trial.files()};
  report.saved_case["failure.txt"] =
      fmt::format("{}: {}\n", failure.judgement.verdict, failure.judgement.detail);
  return report;
}

}  // namespace

CompilerFuzzer::CompilerFuzzer(const Settings& settings, const Support& support, const UserModels& models,
                               Target& target, const BlockMap* blocks, Json origin)
    : settings_(settings),
      repertoire_(settings.policy, support),
      strategy_(strategy_named(settings.strategy)(repertoire_, models)),
      novelty_(blocks, settings.code_feedback),
      target_(target),
      origin_(std::move(origin)) {}

CaseReport CompilerFuzzer::run_cases(std::int64_t index, std::int64_t /*end*/, Supervisor& supervisor) {
  Trial trial = strategy_->generate(settings_.seed, index);
  const Outcome outcome = target_.run(trial.model, trial.graph, novelty_.mode());
  // The optimised run uses nearly all of a case's kernels too, so the other is mostly needed to place a
  // failure.
  const bool both_modes = Random(~settings_.seed, index).chance(settings_.unoptimized_chance);
  const Judgement judgement = trial.screen(target_, outcome, both_modes);
  if (judgement.failed()) supervisor.deposit(trial.files());
  CaseReport report =
      judgement.failed() ? investigate({trial, judgement}, index, supervisor) : report_of(judgement);
  strategy_->observe(trial, outcome, /*wasted=*/!report.matched.empty() || report.skipped == "unsupported");
  novelty_.note(trial, outcome, report);
  return report;
}

CaseReport CompilerFuzzer::investigate(Failure suspect, std::int64_t index, Supervisor& supervisor) {
  auto explained = known_.explain(plainest_failure(std::move(suspect), target_), index, target_);
  if (const auto* id = std::get_if<std::string>(&explained)) return {.matched = *id};
  Failure failure = std::get<Failure>(std::move(explained));

  // Confirm in a worker that has run nothing else. The oracle's full ensemble is asked only once the case is
  // small, since nearly every failure that gets this far survives it.
  target_.restart();
  const Judgement fresh = failure.trial.examine(target_, few_members);
  if (!fresh.failed()) return fresh.verdict == Verdict::inconclusive ? report_of(fresh) : flaky(failure);
  failure.judgement = fresh;
  if (fresh.needs_optimizer && !failure.trial.run(target_, {.optimize = false}, few_members).accepted())
    return {.skipped = "unsupported"};

  supervisor.catch_up();
  explained = known_.explain(first_failure(std::move(failure), target_), index, target_);
  if (const auto* id = std::get_if<std::string>(&explained)) return {.matched = *id};
  Failure reduced =
      reduce_and_blame(std::get<Failure>(std::move(explained)), target_, settings_.reduce_attempts);
  if (!reduced.judgement.failed()) return report_of(reduced.judgement);
  if (reduced.judgement.verdict == Verdict::wrong_result) {
    const Judgement last =
        reduced.trial.run(target_, {.optimize = reduced.judgement.needs_optimizer}, extra_members);
    if (!last.failed()) return report_of(last);
  }
  if (is_own_limitation(reduced, target_)) return {.skipped = "unsupported"};
  const Pattern pattern = pattern_of(reduced, target_);
  const std::string id = finding_id(pattern, target_.build());
  supervisor.catch_up();
  const std::optional<std::string> earlier = known_.find(id, pattern, reduced.trial);
  CaseReport report{.matched = earlier.value_or(id), .pattern = pattern};
  if (!earlier) {
    Json origin = origin_;
    origin["case_index"] = index;
    report.finding = write_up(reduced, pattern, target_, settings_.runtime, origin);
  }
  known_.add(report.matched, pattern);
  return report;
}

}  // namespace jostle
