#pragma once

#include "library/run/executor.hpp"
#include "protocol/service.hpp"

namespace jostle::library {

/// The verdict of a finding's repro.py, which `run` runs as `Executor::run_script` does.
CaseVerdict replay_script(const fs::path& folder, const std::function<Fault(const std::string&)>& run);

std::unique_ptr<Backend> open_library(Service& service, const Options& options);

}  // namespace jostle::library
