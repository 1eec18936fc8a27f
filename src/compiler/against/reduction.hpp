#pragma once

#include "compiler/against/comparison.hpp"

namespace jostle::against {

/// Cuts a pair that has a fault down to the nodes around it, with A's own values as their inputs.
message::ReducedPair reduce_pair(const Comparison& comparison, const Fault& fault);

}  // namespace jostle::against
