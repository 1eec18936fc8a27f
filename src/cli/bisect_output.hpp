#pragma once

#include "campaign/bisection.hpp"

namespace jostle {

struct Bisected {
  /// For a case, its path.
  std::string id;
  std::string severity;
  bool is_finding;
  ReleaseRange range;
};

/// A table or a line of JSON for each, and then the releases that were skipped, and totals.
void print_bisected(const std::vector<Bisected>& all, bool as_json);

}  // namespace jostle
