#pragma once

#include "report/digest.hpp"
#include "report/page.hpp"

namespace jostle {

/// Marks the page's known findings with their reasons, and moves them behind the new ones. If a run judged
/// too little, the page then opens with that.
void mark_known(Page& page, const Digest& digest);

}  // namespace jostle
