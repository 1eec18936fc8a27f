#pragma once

#include "campaign/front.hpp"

namespace jostle {

const Front& model_front();

/// What was worked out from the findings when the run last stopped, as `message::Naturalness`.
inline const Fact<Json> naturalness_fact{"afterword"};

// Its parts, each in a file of its own.

Command export_command();
Command neuron_coverage_command();

const Comparison& comparison_of_methods();
/// The options of `compare` that name them.
OptionList methods_options();

}  // namespace jostle
