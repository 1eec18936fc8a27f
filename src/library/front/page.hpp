#pragma once

#include "campaign/history.hpp"
#include "report/page.hpp"

namespace jostle {

/// The page on some runs of `fuzz library`.
Page library_page(const std::vector<History>& runs);

}  // namespace jostle
