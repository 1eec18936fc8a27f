#pragma once

#include "process/child.hpp"
#include "targets/target.hpp"

namespace jostle {

struct OnnxRuntimeOptions {
  /// At most one is set. With neither, the bundled build is tested.
  std::string python;
  std::string binary;
  Limits limits;
  int threads = 1;
  /// Session configuration entries.
  std::map<std::string, std::string> config;
  /// Where a build with source coverage writes its profiles. Without one they are discarded.
  std::string profile_folder;
};

/// Throws InputError if the build that the user named cannot be used, and SystemError if the bundled one
/// cannot.
std::unique_ptr<Target> open_onnxruntime(const OnnxRuntimeOptions& options);

}  // namespace jostle
