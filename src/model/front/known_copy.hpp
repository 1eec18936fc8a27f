// The copy of a finding that users commit holds none of their images or texts.
#pragma once

#include "protocol/finding.hpp"

namespace jostle {

/// It keeps only the steps that make the mutant from the seed. Throws a Json::exception for a damaged one.
Json record_without_data(const Record& record);
std::string title_without_data(const Record& record);

/// What an edit of a text's copy puts in the place of the `old` words. Throws InputError.
std::string respelt(std::string_view old, const std::vector<int>& spelling);

}  // namespace jostle
