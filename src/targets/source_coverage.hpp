// Branch coverage by source file, for a library built with -fprofile-instr-generate -fcoverage-mapping.
#pragma once

#include "base/files.hpp"
#include "base/text.hpp"

namespace jostle {

bool has_source_coverage(const fs::path& library);

/// Merges the raw profiles in `folder`, and gives {"branches", "in_binary", "files"} with the same two counts
/// and a "path" for each file. Needs llvm-profdata and llvm-cov on the path. Throws SystemError.
Json summarize_profiles(const fs::path& library, const fs::path& folder);

}  // namespace jostle
