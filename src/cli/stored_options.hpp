// The options that a run keeps for a resume.
#pragma once

#include "campaign/store.hpp"
#include "cli/moved_files.hpp"

namespace jostle {

/// Stores what the user has `given` to a new run, or holds it to what a run that has begun has stored.
/// Returns the run's frozen options. Throws InputError if they differ, or if the run asks for what the user
/// has not granted.
Options take_up_run(Store& store, const Options& given);

/// The `stored` options of what lies in `folder`, after the `move`. Throws InputError if those that are
/// `given` now contradict them.
Options resumed_options(const Options& stored, const Options& given, const Move& move,
                        const fs::path& folder);

}  // namespace jostle
