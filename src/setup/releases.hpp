// The releases on PyPI of what a private environment holds.
#pragma once

#include "base/text.hpp"

namespace jostle {

/// The release that a build's version belongs to, such as 2.16.0 for 2.16.0+cpu.
std::string release_of(const std::string& version);
bool is_older(const std::string& version, const std::string& other);

/// Those of the `package` that suit the bundled Python, the oldest first. It asks pip, and throws
/// SystemError.
Names releases_on_pypi(const std::string& package);

}  // namespace jostle
