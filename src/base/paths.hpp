// Where a path really leads, through `..` and symbolic links.
#pragma once

#include <optional>

#include "base/files.hpp"

namespace jostle {

/// By their spelling alone. A folder lies in itself.
bool lies_in(const fs::path& path, const fs::path& folder);

/// Whether making `path`, with the folders above it, touches nothing outside `folder`.
bool stays_in(const fs::path& path, const fs::path& folder);

/// A symbolic link under `tree` that leads out of `folder`, or to nothing.
std::optional<fs::path> link_out_of(const fs::path& folder, const fs::path& tree);

/// Throws InputError if a link could take what is written into the folder elsewhere.
void require_no_link_out(const fs::path& folder);

/// Throws InputError if `path` is a symbolic link. For a path that Jostle derives from one that the user
/// named.
void require_no_link(const fs::path& path);
/// The same for `tree` and all that it holds.
void require_no_link_in(const fs::path& tree);

}  // namespace jostle
