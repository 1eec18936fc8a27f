// jostle.toml. A key is an option's long name. Those at the top serve every command that has the option, and
// those in a table such as [fuzz] or [coverage.code] only that command. The command line wins, and then the
// innermost. Unless --config names it, the file is held to protocol/trust.hpp.
#pragma once

#include "protocol/command.hpp"
#include "protocol/trust.hpp"

namespace jostle {

namespace option {

inline OptionList config_group;

inline const Option<std::string> config(
    &config_group, "--config FILE",
    "Read options from this TOML file, and trust it (default: the harmless ones of jostle.toml)",
    {.scope = Scope::command});
inline const Option<bool> no_config(&config_group, "--no-config", "Do not read jostle.toml",
                                    {.scope = Scope::command});

}  // namespace option

/// Adds to what is `given` to the `command` what the command line left out. Throws InputError.
void apply_config_file(const std::vector<Command>& all, const Command& command, OptionWords& given);

}  // namespace jostle
