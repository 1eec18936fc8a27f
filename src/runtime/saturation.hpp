// Without VNNI, x86 adds two products of uint8 and int8 in 16 bits, and saturates. ONNX Runtime documents
// that, and advises uint8 for both factors.
#pragma once

#include "interp/interpreter.hpp"

namespace jostle {

bool cpu_saturates();

/// A graph with the same outputs, in which each product that could saturate on the values of `run` has only
/// unsigned factors. Nothing if there is no such product.
std::optional<Graph> without_saturation(Graph graph, const Interpreter& run);

}  // namespace jostle
