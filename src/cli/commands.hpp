// The commands that serve every fuzzer. Each is one file.
#pragma once

#include "campaign/front.hpp"

namespace jostle {

/// `fuzz NAME`.
Command fuzz_command(const Front& front);
Command replay_command();
Command bisect_command();
Command compare_command();
Command report_command();
Command accept_command();
Command merge_command();
Command completion_command();

/// Adds each fuzzer's `part_of` the command.
Command with_parts(Command command);

}  // namespace jostle
