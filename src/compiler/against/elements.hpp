// Holds a copy of the original's own precision to it element by element, so that large elements hide nothing.
#pragma once

#include "compiler/against/walk.hpp"

namespace jostle::against {

/// An element of B's `outputs` that is further from A's than the rounding in both models explains. Neither
/// model is narrow, and the `walk` has no fault.
std::optional<Fault> find_wrong_element(const OriginalRun& original, const Model& b, const Walk& walk,
                                        const Values& outputs);

}  // namespace jostle::against
