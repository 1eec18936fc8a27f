#pragma once

#include "campaign/job.hpp"

namespace jostle::model {

/// The work of a job that tests a trained model. docs/architecture.md lists the requests.
Service make_service(Channel& main);

}  // namespace jostle::model
