#pragma once

#include "setup/target_names.hpp"
#include "targets/target.hpp"

namespace jostle {

/// A compiler behind a Python file with the functions `compile` and `run`, which `python` loads.
///
/// Here and in every run, a fault of the adapter itself is never an outcome. It is an InputError if the user
/// wrote or named what is at fault, and otherwise a SystemError.
std::unique_ptr<Target> open_adapter(const TargetName& name, const Manifest& manifest,
                                     const TargetOptions& options, const std::string& python);

}  // namespace jostle
