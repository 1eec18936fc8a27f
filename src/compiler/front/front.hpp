#pragma once

#include "campaign/front.hpp"

namespace jostle {

const Front& compiler_front();

// Its parts, each in a file of its own.

/// --target, and what chooses its build.
OptionList target_options();
/// As `Front::complete`.
Options for_compiler_job(Options given);

Command generate_command();
Command check_command();
Command reduce_command();
Command code_coverage_command();

Replayer make_compiler_replayer(const Options& given, const Record& first);
const Comparison& comparison_of_strategies();
/// The option of `compare` that names them.
const OptionEntry& strategies_option();

}  // namespace jostle
