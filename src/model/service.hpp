#pragma once

#include "protocol/service.hpp"

namespace jostle::model {

std::unique_ptr<Backend> open_model(Service& service, const Options& options);

}  // namespace jostle::model
