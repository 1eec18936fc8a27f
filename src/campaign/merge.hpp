#pragma once

#include "campaign/history.hpp"
#include "protocol/service.hpp"

namespace jostle {

/// Makes one run in the unused folder `out` from `runs`, which must be of one fuzzer and one build of its
/// target. A fault that several found becomes one finding. Their `shortfalls` facts are joined, so that a
/// good run does not make up for a bad one. Throws InputError, and then leaves nothing behind.
void merge_runs(std::vector<History> runs, const fs::path& out, const OnNote& on_note);

}  // namespace jostle
