// Edits keep a graph well formed: every name that is used is defined. They do not promise that it is valid.
#pragma once

#include <set>

#include "graph/graph.hpp"

namespace jostle {

/// Removes the nodes and leaves that reach no output, and repeated outputs.
void prune(Graph& graph);

/// Makes every use of `from`, as an operand or as an output of the graph, a use of `to`.
void replace_uses(Graph& graph, const std::string& from, const std::string& to);

enum class Binding : std::uint8_t { input, initializer };

/// Removes the nodes at `indices`. Their results become leaves with their `values`, and whatever only they
/// consumed becomes an output, so that the rest of the graph is still computed and still observed.
Graph cut_nodes(const Graph& graph, const std::set<std::size_t>& indices, const Values& values,
                Binding binding);

/// The same graph with short names: x for inputs, c for initializers, y for outputs and t for the rest.
Graph with_plain_names(const Graph& graph);

}  // namespace jostle
