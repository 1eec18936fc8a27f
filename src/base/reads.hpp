// Which files a job's set-up has read, so that a worker on another machine can be given the same.
#pragma once

#include <vector>

#include "base/files.hpp"

namespace jostle {

/// Nothing is noted before this.
void start_noting_reads();
/// Every reader of users' files calls this. Any thread may.
void note_read(const fs::path& file);
/// The absolute paths. It ends the noting.
std::vector<fs::path> take_noted_reads();

}  // namespace jostle
