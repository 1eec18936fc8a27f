// What the files beside a model say about it.
#pragma once

#include "base/files.hpp"
#include "base/text.hpp"
#include "model/front/options.hpp"

namespace jostle::model {

bool is_file(const fs::path& path);

/// Where files that belong to the model may lie. Hugging Face keeps ONNX files one folder down.
std::vector<fs::path> folders_of(const fs::path& model);

/// The JSON object in the model's file of that `name`. It is empty if there is none.
Json settings_beside(const fs::path& model, const std::string& name);

/// The JSON form of the preprocessing that the files and the options state, and where its scaling was stated.
/// Throws InputError.
std::pair<Json, std::string> stated_preprocessing(const Options& options, const fs::path& model);

}  // namespace jostle::model
