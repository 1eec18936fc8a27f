// For targets that are given each case as a PyTorch program.
#pragma once

#include "targets/target.hpp"

namespace jostle {

/// Runs a Python file with a function `program` on the inputs of a graph.
using RunProgram = std::function<Outcome(const std::string& file, const Graph& signature, const Mode& mode)>;

/// If the target `exports`, the answer of an optimised run is the reference's on the exported model.
Outcome run_as_program(const Graph& graph, const Mode& mode, bool exports, const RunProgram& run);

}  // namespace jostle
