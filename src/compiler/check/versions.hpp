// ONNX's helpers mark every model with their newest versions, which runtimes load only months later.
#pragma once

#include "graph/case_file.hpp"
#include "targets/target.hpp"

namespace jostle {

/// If the target loads no model of the case's IR version and opset: older ones that it loads, and in which
/// the model means the same. Throws InputError.
std::optional<Versions> versions_to_load(const fs::path& path, Target& target);

}  // namespace jostle
