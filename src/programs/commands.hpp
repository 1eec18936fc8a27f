// The commands that are about the installation as a whole.
#pragma once

#include "protocol/command.hpp"

namespace jostle {

Command setup_command();
Command doctor_command();

/// What --version prints: the build, and the targets that are installed.
std::string version_text();

}  // namespace jostle
