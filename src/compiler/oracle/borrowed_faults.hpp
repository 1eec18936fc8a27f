// A rewriting tool folds constants with another program, such as ONNX Runtime, and learns shapes from ONNX's
// inference. Their faults are not its own.
#pragma once

#include "compiler/oracle/trial.hpp"

namespace jostle {

/// What one of those gets wrong or dies on in this case, in words. Empty if nothing.
std::string borrowed_fault(const Trial& trial, Target& target);

}  // namespace jostle
