// Why an answer that the oracle calls wrong may still be no fault of the target.
#pragma once

#include "compiler/oracle/trial.hpp"

namespace jostle {

/// Whether each wrong element is a float32 or float16 within the target's `slack`.
bool is_within(double slack, const Oracle& oracle, const Outcome& outcome);

/// An optimiser may move a factor past a sum. Whether a product has an extreme operand, and all that the
/// optimised run gets wrong is NaN or infinite.
bool only_overflows(const Trial& trial, Target& target);

/// The verdict in place of `wrong`, where one of the following holds.
Judgement traded_for_speed(const Judgement& wrong);
/// Whether `judgement` is a failure that goes away once no 8-bit product can saturate.
bool only_saturates(const Judgement& judgement, Trial& trial, Target& target, const Mode& mode, int members);
/// Whether it goes away once the optimiser makes none of its documented trades.
bool only_takes_shortcuts(const Judgement& judgement, Trial& trial, Target& target, int members);
/// Whether a wrong `outcome` is right for a target that has ONNX Runtime's quantised softmax.
bool only_takes_whole_steps(const Outcome& outcome, const Trial& trial, const Target& target, bool optimized,
                            int members);

}  // namespace jostle
