// ONNX's helpers mark every model with their newest versions, which runtimes load only months later.
#pragma once

#include "graph/case_file.hpp"
#include "targets/target.hpp"

namespace jostle {

/// If the target loads no model of the case's IR version and opset, the newest ones that it loads. Throws
/// InputError.
std::optional<Versions> versions_to_load(const fs::path& path, Target& target);

}  // namespace jostle
