#pragma once

#include "compiler/generate/recipe.hpp"

namespace jostle {

/// Hides some sizes of the inputs behind symbolic or unknown dimensions. Now and then it adds a second run,
/// at another size if the graph allows one.
void make_symbolic(Graph& graph, Recipe& recipe);

}  // namespace jostle
