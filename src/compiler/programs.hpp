#pragma once

#include "protocol/service.hpp"

namespace jostle {

/// For the strategy `programs`, and for a user's program file.
std::unique_ptr<Backend> open_programs(Service& service, const Options& options);

}  // namespace jostle
