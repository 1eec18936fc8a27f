#pragma once

#include "protocol/service.hpp"

namespace jostle::library {

std::unique_ptr<Backend> open_library(Service& service, const Options& options);

}  // namespace jostle::library
