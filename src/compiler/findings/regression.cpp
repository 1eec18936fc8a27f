#include "compiler/findings/regression.hpp"

#include "compiler/reduce/reducer.hpp"

namespace jostle {
namespace {

constexpr int most_opsets_back = 10;
/// A race is given as many tries as would show it this many times.
constexpr int showings = 6;

bool is_shared(Trial& trial, Verdict verdict, Target& target) {
  // What only the optimiser calls unsupported is an error, which takes both modes to see.
  return trial.examine(target, few_members).shared == verdict;
}

}  // namespace

bool is_old_in_new_opset(Failure& failure, Target& target) {
  Trial& trial = failure.trial;
  if (trial.precedent(target) != Precedent::cannot_run) return false;
  // The nearest opset that the baseline runs decides.
  for (int opset = trial.graph.opset - 1; opset >= std::max(min_opset, trial.graph.opset - most_opsets_back);
       --opset) {
    std::optional<Trial> older = in_opset(trial, opset);
    if (!older) return false;
    if (older->precedent(target) != Precedent::cannot_run)
      return is_shared(*older, failure.judgement.verdict, target);
  }
  return false;
}

std::optional<Failure> without_alibi(Failure failure, Target& target, int max_attempts) {
  if (is_old_in_new_opset(failure, target)) return std::nullopt;
  const Judgement& wanted = failure.judgement;
  bool is_old = false;
  const auto still_fails = [&](Trial& trial) {
    if (is_old) return false;
    if (fails_alike(trial, wanted, target, few_members)) return true;
    is_old = trial.was_shared() && is_shared(trial, wanted.verdict, target);
    return false;
  };
  failure.trial = reduce(std::move(failure.trial), still_fails, max_attempts);
  if (is_old || is_old_in_new_opset(failure, target)) return std::nullopt;
  return failure;
}

Novelty novelty_of(Failure& failure, Target& target, bool quick) {
  // A slow target, like a hang, gets fewer rounds.
  const int most = failure.judgement.verdict == Verdict::timeout
                       ? 3
                       : std::clamp(target.traits().reduce_attempts / 10, 6, 16);
  const auto fails_on = [&](Target& side) {
    side.restart();
    side.tries = target.tries;
    return failure.trial.examine(side, few_members).failed();
  };
  int runs = 0;
  const auto target_fails = [&] {
    ++runs;
    return fails_on(target);
  };
  const int failures = quick ? std::max(most / 4, 1) : most;
  const Novelty novelty = repeat_on_both(failures, target_fails, [&] { return fails_on(*target.baseline); });
  if (quick && novelty == Novelty::regression && runs > failures) target.tries = showings * runs / failures;
  return novelty;
}

}  // namespace jostle
