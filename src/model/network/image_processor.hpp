// The image processors of `transformers` and timm, in the JSON form of a preprocessing.
#pragma once

#include "base/text.hpp"

namespace jostle::model {

/// Whether the keys are those of Hugging Face's preprocessor_config.json.
bool is_image_processor(const Json& config);

/// A file that names no processor has that of its `model_type`, which may be empty. Keys that it leaves out
/// have the processor's own defaults. Throws InputError for one that Jostle cannot imitate, or
/// Json::exception.
Json from_image_processor(const Json& given, const std::string& model_type);

/// From the `pretrained_cfg` of timm's config.json. Throws Json::exception.
Json from_timm(const Json& config);

}  // namespace jostle::model
