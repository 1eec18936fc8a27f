#pragma once

#include "campaign/history.hpp"

namespace jostle {

/// Why the run judged too little for a lack of findings to mean anything, as one line. Empty if it judged
/// enough.
std::string shortfall_of(const History& run);

}  // namespace jostle
