#pragma once

#include "campaign/crew.hpp"
#include "campaign/known_file.hpp"
#include "campaign/store.hpp"

namespace jostle {

/// Replays the entries that are about the target of a job's `options`, and stores three facts: the ids as
/// `known`, each entry with its `state` as `accepted`, and the patterns of those that may still fail as
/// `accepted_patterns`, where a model has the accepted accuracies instead. A state is "fails", "fixed",
/// "unchecked", or "other" for an entry about something else.
void check_known(Store& store, const Json& options, const std::vector<KnownEntry>& entries,
                 const OnNote& on_note);

}  // namespace jostle
