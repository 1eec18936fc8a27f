// From what --target says to a running target.
#pragma once

#include "setup/target_names.hpp"
#include "targets/target.hpp"

namespace jostle {

/// That of the environment that the target needs, or "" for the bundled one. Throws InputError.
std::string own_python(const TargetName& target, bool on_gpu);

/// Each of the `specs` is a name, NAME==VERSION, the path of an adapter, or cmd:COMMAND. `recorded` gives no
/// target. Throws InputError, also for an option that would be ignored, and SystemError if a target's
/// environment is broken.
std::vector<std::unique_ptr<Target>> open_targets(const Names& specs, const TargetOptions& options);

}  // namespace jostle
