#pragma once

#include <algorithm>
#include <array>

#include "base/text.hpp"

namespace jostle {

/// Whether a message of the code under test says that the machine has let it down.
inline bool blames_machine(std::string_view message) {
  constexpr std::array causes{"cannot open shared object file",
                              "error while loading shared libraries",
                              "failed to map segment from shared object",
                              "' not found (required by ",
                              "symbol lookup error",
                              "No space left on device",
                              "Disk quota exceeded",
                              "Read-only file system",
                              "Stale file handle",
                              "No working C++ compiler"};
  return std::ranges::any_of(causes, [&](const char* cause) { return mentions(message, cause); });
}

}  // namespace jostle
