#include "compiler/fuzzer.hpp"

#include "compiler/findings/write_up.hpp"
#include "graph/case_file.hpp"

namespace jostle {
namespace {

Files files_of(const Trial& trial) { return case_files(trial.model, trial.graph, trial.oracle.values()); }

CaseReport report_of(const Judgement& judgement) {
  return {.skipped = judgement.verdict == Verdict::pass ? "" : std::string(format_as(judgement.verdict))};
}

CaseReport flaky(const Failure& failure) {
  CaseReport report{.skipped = "flaky", .saved_case = files_of(failure.trial)};
  report.saved_case["failure.txt"] =
      fmt::format("{}: {}\n", failure.judgement.verdict, failure.judgement.detail);
  return report;
}

}  // namespace

CompilerFuzzer::CompilerFuzzer(const Settings& settings, const Support& support, Target& target, Json origin)
    : settings_(settings),
      generator_(settings.policy, support),
      target_(target),
      origin_(std::move(origin)) {}

Files CompilerFuzzer::case_at(std::int64_t index) const {
  return files_of(generator_.generate(settings_.seed, index));
}

CaseReport CompilerFuzzer::run_case(std::int64_t index, const CatchUp& catch_up) {
  Trial trial = generator_.generate(settings_.seed, index);
  // The optimised run uses nearly all of a case's kernels too, so the other is mostly needed to place a
  // failure.
  const bool both_modes = Random(~settings_.seed, index).chance(settings_.unoptimized_chance);
  Judgement judgement = trial.screen(target_, both_modes);
  if (!judgement.failed()) return report_of(judgement);
  return investigate({std::move(trial), std::move(judgement)}, index, catch_up);
}

CaseReport CompilerFuzzer::investigate(Failure suspect, std::int64_t index, const CatchUp& catch_up) {
  auto explained = known_.explain(std::move(suspect), target_);
  if (const auto* id = std::get_if<std::string>(&explained)) return {.matched = *id};
  Failure failure = std::get<Failure>(std::move(explained));

  // Confirm: first against every member of the oracle, then in a worker that has run nothing else.
  const Verdict verdict = failure.judgement.verdict;
  if (verdict != Verdict::crash && verdict != Verdict::timeout) {
    if (!failure.trial.examine(target_, few_members).failed()) return flaky(failure);
    const Judgement full = failure.trial.examine(target_);
    if (!full.failed()) return report_of(full);
  }
  target_.restart();
  const Judgement fresh = failure.trial.examine(target_);
  if (!fresh.failed()) return fresh.verdict == Verdict::inconclusive ? report_of(fresh) : flaky(failure);
  failure.judgement = fresh;
  if (fresh.needs_optimizer && !failure.trial.run(target_, {.optimize = false}).accepted())
    return {.skipped = "unsupported"};

  catch_up();
  explained = known_.explain(first_failure(std::move(failure), target_), target_);
  if (const auto* id = std::get_if<std::string>(&explained)) return {.matched = *id};
  failure = std::get<Failure>(std::move(explained));
  failure.judgement = failure.trial.examine(target_);
  if (!failure.judgement.failed()) return report_of(failure.judgement);

  Failure reduced = reduce_and_blame(std::move(failure), target_, settings_.reduce_attempts);
  if (reduced.judgement.verdict == Verdict::wrong_result) {
    const Judgement last =
        reduced.trial.run(target_, {.optimize = reduced.judgement.needs_optimizer}, extra_members);
    if (!last.failed()) return report_of(last);
  }
  if (is_own_limitation(reduced, target_)) return {.skipped = "unsupported"};
  const Pattern pattern = pattern_of(reduced, target_);
  const std::string id = finding_id(pattern, target_.build());
  catch_up();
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
