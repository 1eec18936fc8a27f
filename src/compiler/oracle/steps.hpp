// A later node may magnify an earlier one's rounding beyond what any member of the oracle drew, as Sign does
// to a sum that cancels.
#pragma once

#include "targets/target.hpp"

namespace jostle {

/// The target's unoptimised outputs, if it can show every inner value too and each node is right for the
/// operands that it really had. Else nothing. `values` are the reference's. Showing a value keeps it from
/// being fused away or overwritten, so this vouches only for an answer with the very same bits.
std::optional<std::vector<Tensor>> outputs_of_right_steps(const Graph& graph, const Values& values,
                                                          Target& target);

}  // namespace jostle
