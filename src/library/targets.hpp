// Which APIs a run is about, and the user's own programs for them.
#pragma once

#include "library/run/executor.hpp"

namespace jostle::library {

/// Those that --api and `--set apis` leave. Throws InputError for a pattern that matches none.
std::vector<const Api*> choose_targets(const Catalogue& catalogue, const Settings& settings);

/// The programs of --corpus, and the kept ones that call a target, cleaned. `say` hears of each file of
/// --corpus that cannot be used whole. Throws InputError if none can.
/// Program files go to `program_files`, as they are.
std::vector<Program> read_programs(const Settings& settings, const Catalogue& catalogue, Executor& executor,
                                   const std::function<void(const std::string&)>& say, Words& program_files);

}  // namespace jostle::library
