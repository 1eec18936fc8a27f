// For targets that answer with a model. The reference runs that, so no runtime's fault can intrude.
#pragma once

#include "targets/target.hpp"

namespace jostle {

/// The outcome for a `rewritten` model on the inputs of each run of `graph`. It is an error unless the model
/// is valid, and keeps the inputs, the outputs and their declarations of the `original`, all of which are
/// true. An input that is no longer read may go if the target `drops_unused_inputs`.
/// If the `graph` has only its ports, the model is checked as far as it can be without a run.
Outcome run_rewritten(Rewritten rewritten, const Graph& graph, const onnx::ModelProto& original,
                      bool drops_unused_inputs);

/// The same for a model that was exported from a program with this `signature`, which declares nothing.
Outcome run_exported(Rewritten exported, const Graph& signature);

/// What such a target gives with optimisation off: the reference's own answer.
Outcome run_unchanged(const Graph& graph);

}  // namespace jostle
