#pragma once

#include <vector>

#include "base/files.hpp"

namespace jostle {

/// The files of one kind under a folder, in order. It leaves out what is hidden, and all of a run but its
/// corpus, since reproducers and saved failures are no seeds.
std::vector<fs::path> corpus_files(const fs::path& folder, std::string_view extension);

}  // namespace jostle
