#pragma once

#include "compiler/generate/support.hpp"
#include "targets/target.hpp"

namespace jostle {

/// Asks the target to load one node for each operator, version and combination of types. The questions are
/// always the same, so the answer depends only on the build, and it is cached by the build's fingerprint.
/// A target that is slow to ask is asked only about the `chosen` operators. `on_start` is called if the cache
/// has no answer.
Support learn_support(Target& target, const Names& chosen, const std::function<void()>& on_start);

/// Those of the `chosen` operators that the target takes in no version and type.
Names unsupported_among(Names chosen, const Support& support);

}  // namespace jostle
