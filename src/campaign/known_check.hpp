#pragma once

#include "campaign/known_file.hpp"
#include "campaign/store.hpp"
#include "protocol/service.hpp"

namespace jostle {

/// Replays the entries that are about the target of a job's `options`, and stores the facts `known`,
/// `accepted`, `accepted_accuracies`, and `accepted_patterns` for those that may still fail.
void check_known(Store& store, const Options& options, const std::vector<KnownEntry>& entries,
                 const OnNote& on_note);

}  // namespace jostle
