// A case as text that people read.
#pragma once

#include "base/text.hpp"
#include "graph/graph.hpp"

namespace jostle {

std::string list_attribute(const Attribute& attribute);

/// The elements in order, separated by commas. At most `limit` are written out.
std::string list_elements(const Tensor& tensor, std::int64_t limit = 32);

/// One line for each leaf and each node.
std::string list_graph(const Graph& graph, const Values& values);

/// The operators other than Constant, each once, in order.
std::vector<std::string> list_operators(const Graph& graph);

/// The same for a program that draws it, as the field `graph` of finding.json.
Json describe_graph(const Graph& graph, const Values& values);

}  // namespace jostle
