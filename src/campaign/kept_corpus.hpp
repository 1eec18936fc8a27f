// A corpus that outlives runs. It is a folder with one for each target, which holds a folder for each case,
// named by a hash of its files. Cases are only ever added, so runs may share it and caches may merge it.
#pragma once

#include "campaign/store.hpp"

namespace jostle {

/// A run starts with no more than this.
inline constexpr std::size_t most_kept_cases = 20'000;

/// The latest cases that are kept for the target `name`.
KeptCases list_kept_cases(const fs::path& corpus, const std::string& name);

/// Adds the cases of the run's corpus that `folder` lacks, from the index `first` on. Returns how many.
std::int64_t keep_cases(const fs::path& run, const fs::path& folder, std::int64_t first);

}  // namespace jostle
