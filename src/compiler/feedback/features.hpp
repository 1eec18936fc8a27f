#pragma once

#include "graph/graph.hpp"

namespace jostle {

using Features = std::vector<std::uint64_t>;

/// Appends a hash for each thing that sets the node apart: its type with its version and rank, the class of
/// each attribute, odd operands, and the operator that feeds each operand.
void add_features(const Node& node, const Graph& graph, const Values& values, Features& features);

/// Those of all the nodes, each once.
Features features_of(const Graph& graph, const Values& values);

}  // namespace jostle
