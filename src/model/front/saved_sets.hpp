// Mutants that are saved for retraining. A model that has been trained on them must not be graded on their
// sources, so each set lists those, and the cache remembers the list.
#pragma once

#include "campaign/history.hpp"

namespace jostle {

/// Writes images/ and labels.csv, or mutants.jsonl, with each mutant under its seed's label, and
/// sources.json. It leaves out what came from held-out data, and says so. Throws InputError if that is all.
void save_mutants(const std::vector<History>& runs, const fs::path& folder);

/// As `message::Score::trained_on`, for the `named` sets, or else for those that were saved from any `data`,
/// or that lie in the current folder or beside either of the two. Throws InputError, also if the data is such
/// a set.
std::map<std::string, std::string> sources_trained_on(const fs::path& data, const fs::path& model,
                                                      const std::optional<Names>& named = {});

}  // namespace jostle
