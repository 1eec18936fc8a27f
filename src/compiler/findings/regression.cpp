#include "compiler/findings/regression.hpp"

#include "compiler/reduce/reducer.hpp"

namespace jostle {

std::optional<Failure> without_alibi(Failure failure, Target& target, int max_attempts) {
  const Judgement& wanted = failure.judgement;
  const auto is_shared = [&](Trial& trial) {
    return trial.run(target, {.optimize = wanted.needs_optimizer}, few_members).shared == wanted.verdict;
  };
  const auto is_shared_earlier = [&](const Trial& trial) {
    std::vector<Trial> forms = in_older_opsets(trial);
    return std::any_of(forms.rbegin(), forms.rend(), is_shared);
  };
  if (is_shared_earlier(failure.trial)) return std::nullopt;
  bool is_old = false;
  const auto still_fails = [&](Trial& trial) {
    if (is_old) return false;
    if (fails_alike(trial, wanted, target, few_members)) return true;
    is_old = trial.was_shared() && is_shared(trial);
    return false;
  };
  failure.trial = reduce(std::move(failure.trial), still_fails, max_attempts);
  if (is_old ||
      (failure.trial.precedent(target) == Precedent::cannot_run && is_shared_earlier(failure.trial)))
    return std::nullopt;
  return failure;
}

Novelty novelty_of(Failure& failure, Target& target, bool quick) {
  // A slow target, like a hang, gets fewer rounds.
  const int most = failure.judgement.verdict == Verdict::timeout
                       ? 3
                       : std::clamp(target.traits().reduce_attempts / 10, 6, 16);
  const auto fails_on = [&](Target& side) {
    side.restart();
    return failure.trial.examine(side, few_members).failed();
  };
  return repeat_on_both(
      quick ? std::max(most / 5, 1) : most, [&] { return fails_on(target); },
      [&] { return fails_on(*target.baseline); });
}

}  // namespace jostle
