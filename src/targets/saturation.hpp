// Without VNNI, x86 adds two products of uint8 and int8 in 16 bits, and saturates. ONNX Runtime documents
// that, and advises uint8 for both factors.
#pragma once

#include "graph/graph.hpp"

namespace jostle {

bool cpu_saturates();

/// A graph with the same outputs, in which each product that could saturate on these inputs has only unsigned
/// factors. Nothing if there is no such product. Dequantised weights that are initializers stay as they are,
/// since ONNX Runtime has a setting for those. Throws a NoAnswer.
std::optional<Graph> without_saturation(const Graph& graph);

}  // namespace jostle
