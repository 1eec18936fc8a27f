#pragma once

#include <set>

#include "graph/graph.hpp"

namespace jostle {

constexpr auto repeated_key = "a repeated key";

/// What sets the form of a node of ai.onnx.ml apart, in words. Its lists are what was learnt, and say nothing
/// of a fault.
std::set<std::string> model_traits(const Node& node);

}  // namespace jostle
