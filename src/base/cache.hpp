#pragma once

#include <functional>

#include "base/files.hpp"
#include "base/text.hpp"

namespace jostle {

/// What `compute` gives, kept under `name` in the cache folder. It is computed again if the file is missing
/// or damaged, or was written for another `version`.
Json cached(const fs::path& name, std::int64_t version, const std::function<Json()>& compute);

/// Removes the oldest files of a folder in the cache until the rest take at most `bytes`.
void trim_cache(const fs::path& name, std::uintmax_t bytes);

}  // namespace jostle
