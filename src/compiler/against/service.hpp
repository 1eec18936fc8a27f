#pragma once

#include "compiler/check/inputs.hpp"
#include "protocol/service.hpp"

namespace jostle::against {

/// Adds the requests of compiler/front/pair_requests.hpp.
void serve_pairs(Service& service, const InputOptions& options);

}  // namespace jostle::against
