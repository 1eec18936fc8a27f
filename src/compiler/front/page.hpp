#pragma once

#include "campaign/history.hpp"
#include "report/page.hpp"

namespace jostle {

/// The page on one run of `fuzz compiler`, or several.
Page compiler_page(const std::vector<History>& runs);

}  // namespace jostle
