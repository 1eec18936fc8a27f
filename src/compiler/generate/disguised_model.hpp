#pragma once

#include "base/random.hpp"
#include "graph/graph.hpp"

namespace jostle {

/// A node of ai.onnx.ml with only the form of this one. Its numbers are random, its labels and categories
/// count from 0, and its trees are a few shallow ones that test random features. Throws a NoAnswer if it is
/// malformed.
Node disguised_model(Node node, Random& random);

}  // namespace jostle
