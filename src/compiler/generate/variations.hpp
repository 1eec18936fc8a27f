#pragma once

#include "compiler/generate/policy.hpp"
#include "compiler/oracle/trial.hpp"

namespace jostle {

/// Now and then gives the case some of the target's `variations` as its settings.
void vary_settings(Trial& trial, const std::vector<Variation>& variations, const Policy& policy,
                   Random& random);

}  // namespace jostle
