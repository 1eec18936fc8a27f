#pragma once

#include "base/random.hpp"
#include "graph/graph.hpp"

namespace jostle {

/// Gives each element of these `inputs` that reaches an encoder of categories one of that encoder's. A
/// pipeline has its own for each column, and refuses or ignores any other value.
void draw_categories(Graph& graph, const Names& inputs, Random& random);

}  // namespace jostle
