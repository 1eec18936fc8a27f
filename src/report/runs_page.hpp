#pragma once

#include "campaign/history.hpp"
#include "report/page.hpp"

namespace jostle {

/// The page on one run or several. Runs that differ only in their seed are repeats of one experiment.
Page page_of(const std::vector<History>& runs);

}  // namespace jostle
