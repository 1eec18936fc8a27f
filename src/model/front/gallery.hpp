// The findings of model runs, as pictures and as a data set.
#pragma once

#include "campaign/history.hpp"
#include "report/page.hpp"

namespace jostle {

struct BrokenSeed {
  fs::path folder;
  /// Its finding.json.
  Json record;
};

/// What the run's model classifies: "image", "text" or "embedding".
std::string noun_of(const History& run);

std::int64_t count_broken_seeds(const History& run);

/// Each broken seed of the runs once, with its smallest mutant, the smallest first. People delete the
/// findings that they have dealt with, so those that cannot be read are left out.
std::vector<BrokenSeed> broken_seeds(const std::vector<History>& runs);

/// The first pictures are inside the page, and the rest are linked from `page_folder`.
Section gallery_of(const std::vector<BrokenSeed>& seeds, const std::string& noun,
                   const fs::path& page_folder);

/// Writes images/ and labels.csv, or mutants.jsonl, with each mutant under its seed's label, and returns how
/// many. Throws InputError.
std::int64_t save_mutants(const std::vector<History>& runs, const fs::path& folder);

}  // namespace jostle
