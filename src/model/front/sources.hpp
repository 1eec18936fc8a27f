// From what the command line names to ONNX files, by exporting where it must.
#pragma once

#include "protocol/options.hpp"
#include "setup/exports.hpp"

namespace jostle {

/// As `export_model`, with a job to check the pixels.
fs::path exported(const Export& request, bool again = false);
/// For MODEL, which --weights, --tokenizer and --size are about.
Export export_request(const Options& given);

/// With an ONNX file or a function for each model that the options name.
Options resolve_models(Options given);

/// The usual embedder of `lg`, if it is in the cache.
std::optional<fs::path> fetched_embedder();
/// The same, after fetching it if need be.
fs::path usual_embedder();

}  // namespace jostle
