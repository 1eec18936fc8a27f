// From what --target says to a running target.
#pragma once

#include "targets/onnxruntime.hpp"

namespace jostle {

struct TargetOptions {
  /// A limit is 0 for the target's own default.
  OnnxRuntimeOptions runtime;
  std::string device = "cpu";
  /// Where a `cmd:` target runs.
  std::string folder;
  /// False for a run that is resumed, which goes on as it began.
  bool refuses_ignored = true;
  /// What the user asked for, as opposed to what a finding was stored with, is refused where it would be
  /// ignored. The second is the key of one such session entry.
  bool demands_threads = false;
  std::string demanded_entry;
};

/// Each of the `specs` is a name, NAME==VERSION, the path of an adapter, or cmd:COMMAND. Throws InputError,
/// also for an option that would be ignored, and SystemError if a target's environment is broken.
std::vector<std::unique_ptr<Target>> open_targets(const Names& specs, const TargetOptions& options);

}  // namespace jostle
