#pragma once

#include "protocol/command.hpp"

namespace jostle {

/// Prints the words that the last of those `typed` may be the start of, one on each line. None leaves it to
/// the shell.
void print_completions(const std::vector<Command>& commands, Names typed);

}  // namespace jostle
