#pragma once

#include "model/setup/loading.hpp"
#include "protocol/service.hpp"

namespace jostle::model {

/// Answers `message::Score`.
void serve_score(Service& service, Context& context);

}  // namespace jostle::model
