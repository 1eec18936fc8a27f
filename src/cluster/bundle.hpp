// The user's files that a job needs, sent along because a worker may share no file system with the
// coordinator.
#pragma once

#include "cluster/station.hpp"

namespace jostle {

inline constexpr std::uintmax_t most_bundle_bytes = 1 << 30;

/// Attaches the files and folders that the request's `options` name, and those of the files that a job has
/// `read` which lie beside one of them. If they are too large, it attaches nothing and returns false.
bool pack_bundle(message::StartStation& request, const std::vector<RawPath>& read);

/// Writes the files to their own paths below `root`, and has the request's `options` and `support` name them
/// there.
void unpack_bundle(message::StartStation& request, const fs::path& root);

}  // namespace jostle
