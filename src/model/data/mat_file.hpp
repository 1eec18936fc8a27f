#pragma once

#include <vector>

#include "base/files.hpp"

namespace jostle::model {

/// The numeric arrays of a MATLAB file of version 5 to 7, flattened, by name. Throws InputError.
std::map<std::string, std::vector<std::int64_t>> read_mat_integers(const fs::path& path);

}  // namespace jostle::model
