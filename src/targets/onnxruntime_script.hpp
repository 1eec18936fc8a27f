#pragma once

#include "targets/onnxruntime.hpp"

namespace jostle {

/// `Target::script` for ONNX Runtime's Python package.
Script onnxruntime_script(const Graph& graph, const Values& values, bool optimize,
                          const OnnxRuntimeOptions& options);

}  // namespace jostle
