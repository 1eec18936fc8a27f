// Finds the ONNX Runtime that the user named, or the bundled one.
#pragma once

#include "base/files.hpp"
#include "targets/options.hpp"

namespace jostle {

struct Installation {
  /// The file that holds ONNX Runtime's code.
  fs::path library;
  std::vector<std::string> worker_command;
};

/// Calls `start` with the installation. Any failure becomes an InputError if the user named the build, and a
/// SystemError if it is the bundled one.
void with_installation(const TargetOptions& options, const std::function<void(const Installation&)>& start);

}  // namespace jostle
