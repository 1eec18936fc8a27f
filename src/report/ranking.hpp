#pragma once

#include "report/digest.hpp"
#include "report/page.hpp"

namespace jostle {

/// Has the page open with the digest's verdict. Puts its findings in the digest's order, marks the known
/// ones, and adds the menus that filter them.
void rank_page(Page& page, const Digest& digest);

}  // namespace jostle
