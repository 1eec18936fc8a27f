// One sitting of a run: from its start or a resume until it stops.
#pragma once

#include "campaign/campaign.hpp"
#include "campaign/known_file.hpp"

namespace jostle {

/// What may differ from one sitting to the next.
struct Sitting {
  /// Without a limit, the run keeps the budget that it has.
  Budget budget;
  /// A Dask scheduler, or "local".
  std::optional<std::string> cluster;
  /// The run remembers the rest.
  std::optional<std::uint64_t> jobs;
  std::optional<std::vector<KnownEntry>> known;
  std::optional<std::string> kept_corpus;
  /// The store has it as `save_mutants`, for the caller to fill.
  std::optional<std::string> mutants_folder;
};

/// What was `given` now, or else when the run last started, or else the `fallback`.
Json remembered(Store& store, const std::string& key, const Json& given, const Json& fallback);

/// Fuzzes until the run's budget is spent or the process is interrupted, showing progress. A run that has
/// begun keeps its options. The `options` and the `sitting` must be the user's own, since they are trusted.
void continue_run(Store& store, const Json& options, const Sitting& sitting);

}  // namespace jostle
