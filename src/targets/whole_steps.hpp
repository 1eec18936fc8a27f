// ONNX Runtime's quantised softmax divides the range from 0 to 1 into a whole number of steps. So a result
// may be one step low, unless its scale is the reciprocal of an integer, as its own quantiser makes it.
#pragma once

#include "graph/graph.hpp"

namespace jostle {

/// The graph with such a scale for each softmax that is quantised, or that the target fuses with a
/// quantisation if it `optimizes`. Nothing if that changes no scale.
std::optional<Graph> with_whole_steps(const Graph& graph, bool optimizes);

}  // namespace jostle
