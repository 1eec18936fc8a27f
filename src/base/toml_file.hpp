#pragma once

#include "base/files.hpp"
#include "base/text.hpp"

namespace jostle {

/// A user's TOML file as JSON, in any common encoding, with its keys in lower case. Throws InputError.
Json read_toml(const fs::path& path);
/// `path` is for the error.
Json parse_toml(const std::string& text, const fs::path& path);

/// TOML has no use for a carriage return, and editors leave them in every combination with line feeds.
std::string with_plain_line_ends(std::string text);

}  // namespace jostle
