#pragma once

#include "campaign/front.hpp"
#include "report/experiments.hpp"

namespace jostle {

const Front& model_front();

/// What was worked out from the findings when the run last stopped, as `message::Naturalness`.
inline const Fact<Json> naturalness_fact{"afterword"};

/// The day on which the run last spent its budget.
inline const Fact<std::string> day_fact{"day"};

/// In local time, as in "2026-03-14".
std::string day_of(std::time_t moment);
inline std::string today() { return day_of(std::time(nullptr)); }

// Its parts, each in a file of its own.

Command export_command();
Command neuron_coverage_command();

/// The page on one run of `fuzz model`, or several. It is to be written into `page_folder`.
Page model_page(const std::vector<History>& runs, const fs::path& page_folder);

/// A row for each experiment, with the figures that tell them apart.
Table comparison_table(const Experiments& experiments);

const Comparison& comparison_of_methods();
/// The options of `compare` that name them.
OptionList methods_options();

}  // namespace jostle
