#pragma once

#include "compiler/findings/failure.hpp"
#include "runtime/onnxruntime.hpp"

namespace jostle {

/// A Python script that builds the case, runs it on the installed ONNX Runtime, and exits 0 only if the
/// answer is one that the oracle accepts. It needs numpy, onnx and onnxruntime. `outcome` is what the target
/// did.
std::string repro_script(Failure& failure, const Outcome& outcome, const OnnxRuntimeOptions& options);

}  // namespace jostle
