// The options of the commands that work on a trained model.
#pragma once

#include "cli/options.hpp"

namespace jostle {

/// --data, and how to read its labels.
void add_dataset_options(CLI::App& app);
/// MODEL, --data and what says how to read it, --profile, --criterion and --device.
void add_data_options(CLI::App& app, const std::string& criterion_help);
/// --preprocess, and the flags that override its parts.
void add_preprocessing_options(CLI::App& app);
/// --method, --against, --extractor, and what mutations and lg draw on.
void add_search_options(CLI::App& app, const std::string& method_help);

/// Those that were given, and `job_options`, ready for a job. Paths are absolute, and models are exported.
Json model_options(const CLI::App& app);

}  // namespace jostle
