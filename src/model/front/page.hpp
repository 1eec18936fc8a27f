#pragma once

#include "report/experiments.hpp"

namespace jostle {

/// The page on one run of `fuzz model`, or several. It is to be written into `page_folder`.
Page model_page(const std::vector<History>& runs, const fs::path& page_folder);

/// A row for each experiment, with the figures that tell them apart.
Table comparison_table(const Experiments& experiments);

}  // namespace jostle
