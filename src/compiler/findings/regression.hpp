// Whether a failure that its baseline does not share at first sight is really new.
#pragma once

#include "compiler/findings/failure.hpp"
#include "protocol/baseline.hpp"

namespace jostle {

/// Whether the baseline cannot run the case, but fails it likewise in an older opset.
bool is_old_in_new_opset(Failure& failure, Target& target);

/// For a case that the baseline cannot run, the failure without what it does not need. Nothing if the
/// baseline has it then, since an old fault stays old beside a new operator or in a new opset.
std::optional<Failure> without_alibi(Failure failure, Target& target, int max_attempts);

/// Runs the case again and again on fresh workers of both. A `quick` look saves reducing most
/// races that both have. For one that only the target has, it sets the `tries` that will show it.
Novelty novelty_of(Failure& failure, Target& target, bool quick);

}  // namespace jostle
