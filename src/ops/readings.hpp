// Where ONNX can be read in two ways that give answers far apart. Noise would accept all that lies between
// them, so each reading is a graph of its own, and an answer must fit one of them whole.
#pragma once

#include "ops/call.hpp"

namespace jostle {

/// Only the operators that readings.cpp lists may ask.
bool takes_other_reading(const Call& call);

/// The graph under each other choice of readings. A target reads all nodes of one operator alike. These
/// graphs serve only the interpreter, and have no other readings themselves.
std::vector<Graph> other_readings(const Graph& graph);

}  // namespace jostle
