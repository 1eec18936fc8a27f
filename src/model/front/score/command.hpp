#pragma once

#include "protocol/command.hpp"
#include "report/page.hpp"

namespace jostle {

Command score_command();

/// Whether `jostle score` wrote the folder.
bool holds_score(const fs::path& folder);

/// As `Front::add_results` and `Front::text_of_results`.
void add_scores_in(Page& page, const std::vector<fs::path>& folders);
std::string text_of_scores_in(const std::vector<fs::path>& folders, const std::string& format);

}  // namespace jostle
