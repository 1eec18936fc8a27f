#pragma once

#include <string>

namespace jostle {

/// Throws InputError, which begins with `asker`, unless the driver has the GPU that `device` names: cuda or
/// cuda:N.
void require_gpu(const std::string& device, const std::string& asker);

/// The variable, as NAME=VALUE, that makes that GPU the only one that a process sees.
std::string only_gpu(const std::string& device);

}  // namespace jostle
