#pragma once

#include "compiler/generate/support.hpp"
#include "ops/operator.hpp"
#include "targets/target.hpp"

namespace jostle {

/// Asks the target to load one node for each operator, version and combination of types. The questions are
/// always the same, so the answer depends only on the build, and it is cached by the build's fingerprint.
/// A target that is slow to ask is asked only about the `chosen` operators. `on_start` is called if the cache
/// has no answer.
Support learn_support(Target& target, const Names& chosen, const std::function<void()>& on_start);

/// Whether the whole table would take minutes, so that a run had better learn it as it goes.
inline bool is_slow_to_ask(const Target& target) {
  return target.traits().probe == Traits::Probe::forms || target.traits().probe == Traits::Probe::operators;
}

/// The same table in parts, which are cached alike: the partial one that holds for all operators, and what
/// the target lacks of one operator.
Support learn_basics(Target& target);
Support learn_operator(Target& target, const Operator& op, const Support& basics);

/// Whether the evaluated graph is beyond the target's range, or the target refuses it as unsupported.
bool is_lacking(Target& target, const Graph& graph, const Values& values);

/// False if the target refuses even the plainest operators, as it may on a bad night.
bool takes_anything(Target& target, int opset);

/// Those of the `chosen` operators that the target takes in no version and type.
Names unsupported_among(Names chosen, const Support& support);

}  // namespace jostle
