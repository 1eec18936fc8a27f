// Who takes part in a comparison. A plan is {"options", "repeats", "budget"}, with "strategies" for
// compilers, and "methods" and "criteria" for models.
#pragma once

#include "base/text.hpp"

namespace jostle {

struct Entrant {
  std::string name;
  /// Without the seed of the repeat.
  Json options;
  /// For a control that accepts at random: the entrant whose rate it matches.
  std::string matches;
};

/// Those that the plan names or implies, and for a model the controls. Each comes after the one that it
/// matches.
std::vector<Entrant> entrants_of(const Json& plan);

}  // namespace jostle
