#pragma once

#include "base/files.hpp"
#include "base/text.hpp"

namespace jostle {

/// The `format` field of finding.json.
inline constexpr int finding_format = 1;

/// One distinct bug.
struct Finding {
  /// Comes from the signature, so it is the same in every run. It is also the name of the folder.
  std::string id;
  std::string kind;
  std::string title;
  /// The folder's contents. Empty once they are written.
  Files files;
  /// How many cases showed it.
  std::int64_t count = 0;
};

/// The finding.json in `folder`. Throws InputError if it is damaged or from a later release.
Json read_finding(const fs::path& folder);

/// The same for a finding that is to be copied or quoted. It may come from someone else, so it is refused if
/// its folder, a file in that, or the run's `findings` is a symbolic link.
Json read_unlinked_finding(const fs::path& folder);

/// Throws InputError unless a copy of a finding can be written as `folder` without following a link, there or
/// in the folder above, and without replacing anything but an earlier copy.
void require_room_for_copy(const fs::path& folder);

/// Puts `~` for the home folder in a finding's files of text.
void hide_home(Files& files);

/// The finding folders under `path`, which is a run, its `findings` folder, or one finding. Throws
/// InputError.
std::vector<fs::path> finding_folders(const fs::path& path);

/// Whether it can name an entry of a folder, and nothing outside that.
bool is_plain_name(std::string_view name);

}  // namespace jostle
