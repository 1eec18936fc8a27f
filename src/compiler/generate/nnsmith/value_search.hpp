#pragma once

#include "base/random.hpp"
#include "graph/graph.hpp"

namespace jostle {

/// Looks, by gradient descent, for float leaves with which no node yields NaN or infinity. Says whether it
/// found any. The graph is valid either way. Throws a NoAnswer.
bool search_values(Graph& graph, Random& random);

}  // namespace jostle
