// The copy of a finding that lies beside a list of known ones. Users commit it, so it holds none of their
// images or texts, and not the path of their home folder.
#pragma once

#include "campaign/finding.hpp"

namespace jostle {

/// Of the finding in `folder`, for which `read_unlinked_finding` gave `record`. Of a model's it keeps only
/// the steps that make the mutant from the seed. Throws InputError.
Files known_copy_of(const fs::path& folder, const Json& record);

/// The title that such a copy has.
std::string known_title_of(const Json& record);

/// What an edit of a text's copy puts in the place of the `old` words. Throws InputError.
std::string respelt(std::string_view old, const std::vector<int>& spelling);

}  // namespace jostle
