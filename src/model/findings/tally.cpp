#include "model/findings/tally.hpp"

namespace jostle::model {

void count_attempt(Tally& tally, const Attempt& attempt, const Subject& subject) {
  const Mutant& mutant = attempt.mutant;
  const bool is_fault = attempt.answer.fault != Fault::none;
  ++tally.sums["mutants"];
  if (attempt.accepted) ++tally.sums["accepted"];
  if (mutant.length() > 0 && attempt.had_right_parent) {
    std::array<std::int64_t, 2>& counts =
        mutant.steps.empty() ? tally.by_step[mutant.edits.back().kind][1]
                             : tally.by_step[mutant.steps.back().kind->name][mutant.steps.back().amount];
    counts = {counts[0] + 1, counts[1] + (is_fault ? 1 : 0)};
  }
  if (!is_fault) return;
  ++tally.sums["faults"];
  if (attempt.accepted) ++tally.sums["accepted_faults"];
  for (const auto& [key, figure] : subject.medium->measure(mutant)) tally.sums[key] += figure;
  const Seed& seed = subject.seeds[mutant.seed];
  const auto wrong = std::ranges::find_if(attempt.answer.classes,
                                          [&](std::int64_t predicted) { return predicted != seed.label; });
  if (wrong != attempt.answer.classes.end() && attempt.answer.fault != Fault::non_finite)
    ++tally.by_class[*wrong];
}

}  // namespace jostle::model
