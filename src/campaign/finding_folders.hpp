#pragma once

#include "protocol/finding.hpp"

namespace jostle {

/// The finding folders under `path`, which is a run, its `findings` folder, or one finding. Throws
/// InputError.
std::vector<fs::path> finding_folders(const fs::path& path);

/// Throws InputError unless a copy of a finding can be written as `folder` without following a link, there or
/// in the folder above, and without replacing anything but an earlier copy.
void require_room_for_copy(const fs::path& folder);

/// What users may commit of the finding in `folder`, for which `read_unlinked_record` gave `record`, and
/// `more`. It has neither their data nor the path of their home folder. Throws InputError.
Files public_copy(const fs::path& folder, const Record& record, Files more = {});

}  // namespace jostle
