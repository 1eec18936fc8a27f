// From a failing case to its smallest form and its cause.
#pragma once

#include "compiler/oracle/trial.hpp"
#include "protocol/severity.hpp"

namespace jostle {

struct Failure {
  Trial trial;
  Judgement judgement;
  /// The one optimisation pass without which the case passes, if there is one.
  std::string pass;
  /// Whether the answer depends on what newly allocated memory holds.
  bool reads_fresh_memory = false;
  /// Whether a reduction has run to its end.
  bool is_reduced = false;
  Grade grade;
};

/// For `Target::tries`, once a case is seen to race.
inline constexpr int race_tries = 12;

/// A message without what varies from case to case: names, numbers, types, and operators within a kin.
std::string message_key(const std::string& message);

/// That of an error or a crash, as far as it tells of the fault.
std::string symptom_of(const Judgement& judgement);

/// Whether two judgements could be one fault: they agree in verdict, in needing the optimiser, and in the
/// message or the top of the stack.
bool same_failure(const Judgement& a, const Judgement& b);

/// Whether `trial` fails as `judgement` says. It costs one run of the target if it does not.
bool fails_alike(Trial& trial, const Judgement& judgement, Target& target, int members);

/// The case without those of its second run, local functions, branches and loops that it does not need in
/// order to fail somehow. Known findings are recognised only in plain nodes.
Failure plainest_failure(Failure failure, Target& target);

/// The shortest start of the graph that fails in any way. A wrong shape often surfaces as some later node's
/// error, and this finds the node that is at fault.
Failure first_failure(Failure failure, Target& target);

/// Reduces the case while the same failure holds and its `pass`, if it has one, is still at fault. Then gives
/// it plain names, blames a pass, and grades it. If the fault also shows in a more severe form, that is the
/// result. The judgement of the result is by all of the oracle's members, so a mere suspicion may come back
/// as no failure.
Failure reduce_and_blame(Failure failure, Target& target, int max_attempts);

/// Moves a reduced case to the oldest opset in which it fails in the very same way.
void lower_opset(Failure& failure, Target& target);

/// Whether an error that needs the optimiser is only the target's word that it lacks one of the case's own
/// nodes, which the unoptimised graph happened to route around.
bool is_own_limitation(const Failure& failure, Target& target);

/// Whether the first node's error is within the target's slack, and the others only magnify it: they are
/// right for what it really gave them.
bool only_magnifies_slack(const Failure& failure, Target& target);

/// import, compile, optimisation or run. A wrong answer that needs no optimiser counts as `run`.
std::string stage_of(Failure& failure, Target& target);

/// The first suspect without which the case passes, or "" if no single pass is at fault.
std::string blame(Trial& trial, Target& target);

}  // namespace jostle
