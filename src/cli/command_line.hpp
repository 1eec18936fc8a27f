#pragma once

#include "protocol/command.hpp"

namespace jostle {

/// Runs the one of the `commands` that the arguments name, with its options from them and from jostle.toml.
/// The first has no name, and describes the program. Throws InputError.
ExitStatus run_command_line(std::vector<Command> commands, const std::function<std::string()>& version,
                            int argc, char** argv);

}  // namespace jostle
