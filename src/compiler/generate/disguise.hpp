// A user's weights and inputs are private, and what is made from their model gets published.
#pragma once

#include "base/random.hpp"
#include "graph/graph.hpp"

namespace jostle {

/// Random numbers of about the same mean and spread in place of those that may have been learnt. What sets up
/// a computation stays: a single number, a few sizes, axes or round factors, and a mask that is a band, a
/// triangle or padding. Throws Unsupported for strings.
Tensor disguised(const Tensor& value, Random& random);

/// The same for each tensor in the node and its bodies, and for all that a classical model has learnt.
Node disguised(Node node, Random& random);

}  // namespace jostle
