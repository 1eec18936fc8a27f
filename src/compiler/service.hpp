#pragma once

#include "protocol/service.hpp"

namespace jostle {

std::unique_ptr<Backend> open_compiler(Service& service, const Options& options);

}  // namespace jostle
