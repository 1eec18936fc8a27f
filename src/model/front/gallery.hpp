// The findings of model runs, as they are read back and shown.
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
std::vector<BrokenSeed> broken_seeds(std::span<const History> runs);

/// By their causes. The first pictures are inside the page, and the rest are linked from `page_folder`.
Section gallery_of(const std::vector<BrokenSeed>& seeds, const std::string& noun,
                   const fs::path& page_folder);

}  // namespace jostle
