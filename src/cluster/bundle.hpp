// The user's files that a job needs, sent along because a worker may share no file system with the
// coordinator.
#pragma once

#include "base/files.hpp"
#include "process/channel.hpp"

namespace jostle {

inline constexpr std::uintmax_t most_bundle_bytes = 1 << 30;

/// Attaches the files and folders that the message's `options` name, and those of the files that a job has
/// `read` which lie beside one of them. If they are too large, it attaches nothing and returns false.
bool pack_bundle(Message& message, const std::vector<fs::path>& read);

/// Writes the files to their own paths below `root`, and has the message's `options` and `support` name them
/// there.
void unpack_bundle(Message& message, const fs::path& root);

}  // namespace jostle
