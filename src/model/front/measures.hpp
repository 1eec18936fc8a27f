// The figures of a run on a model, which add up over jobs and over runs.
#pragma once

#include <map>

#include "base/text.hpp"

namespace jostle {

/// Counts over the mutants of a search, before any shrinking.
struct Tally {
  std::map<std::string, double> sums;
  /// Faults by the wrong class.
  std::map<std::int64_t, std::int64_t> by_class;
  /// Mutants and faults by the kind and amount of the last step, where the parent was right.
  std::map<std::string, std::map<double, std::array<std::int64_t, 2>>> by_step;

  Tally& operator+=(const Tally& more);
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Tally, sums, by_class, by_step)

/// Adds `more`, which has a `tally`, the model's `class_count` and its job's `coverage`, to `measures`, which
/// may be null, and works out the figures that docs/formats.md lists. A job that holds the whole search also
/// sends its `turn` and `memory`. Of jobs that do not, the highest coverage is kept.
void add_measures(Json& measures, const Json& more);

/// Only what users are shown.
Json figures_in(Json measures);

}  // namespace jostle
