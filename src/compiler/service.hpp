#pragma once

#include "process/channel.hpp"

namespace jostle {

/// The work of a job that tests a compiler: answers the main process's requests until it goes.
/// docs/architecture.md lists them.
void serve_compiler_requests(Channel& main);

}  // namespace jostle
