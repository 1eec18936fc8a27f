#pragma once

#include "library/run/executor.hpp"
#include "protocol/finding.hpp"

namespace jostle::library {

/// `build` is `Executor::build`, and `origin` holds the `id` and more fields for finding.json.
Finding write_up(const Program& program, const Fault& fault, const Grade& grade, const std::string& script,
                 const Catalogue& catalogue, const Json& build, const Json& origin);

}  // namespace jostle::library
