#pragma once

#include "campaign/job.hpp"

namespace jostle {

/// The work of a job that tests a compiler. docs/architecture.md lists the requests.
Service make_compiler_service(Channel& main);

}  // namespace jostle
