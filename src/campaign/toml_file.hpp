#pragma once

#include "base/files.hpp"
#include "base/text.hpp"

namespace jostle {

/// A user's TOML file as JSON, in any common encoding, with its keys in lower case. Throws InputError.
Json read_toml(const fs::path& path);

}  // namespace jostle
