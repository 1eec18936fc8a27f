// From what the command line names to ONNX files, by exporting where it must.
#pragma once

#include "cli/options.hpp"
#include "setup/exports.hpp"

namespace jostle {

/// As `export_model`, with a job to check the pixels.
fs::path exported(const Export& request, bool again = false);

/// Throws InputError, which names the `option`, if the path is empty.
std::string absolute_path(const std::string& option, const std::string& path);

/// --weights, --tokenizer and --trust-code.
void add_source_options(CLI::App& app);

/// For the main model, which those options and --size are about.
Export export_request(const CLI::App& app, const std::string& option, const std::string& source);

/// Sets `model`, `against`, `extractor`, `embedder` and `style`, as far as they are named or needed.
void resolve_models(const CLI::App& app, Json& options);

/// The usual embedder of `lg`, if it is in the cache.
std::optional<fs::path> fetched_embedder();

}  // namespace jostle
