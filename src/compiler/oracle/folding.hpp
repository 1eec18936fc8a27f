// A rewriting tool folds constants with another program, such as ONNX Runtime, whose faults are not its own.
#pragma once

#include "compiler/oracle/trial.hpp"

namespace jostle {

/// The operator of the first node that could be folded, and that the target's evaluator gets wrong or dies
/// on. Empty if there is none.
std::string misevaluated_operator(const Trial& trial, Target& target);

}  // namespace jostle
