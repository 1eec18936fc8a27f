// jostle.toml. A key is an option's long name. Those at the top serve every command that has the option, and
// those in a table such as [fuzz] or [fuzz.compiler] only that command. The command line wins, and then the
// innermost. Unless --config names it, the file is held to trust.hpp.
#pragma once

#include <CLI/CLI.hpp>

namespace jostle {

/// --config and --no-config.
void add_config_options(CLI::App& command);

/// Fills in the options that the command line left out. Throws InputError.
void apply_config_file(CLI::App& command);

}  // namespace jostle
