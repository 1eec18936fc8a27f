// A model of sentence pairs has any head. Its input is one text with a `pair_break` in it, which no edit
// crosses and which the tokenizer parts it by.
#pragma once

#include "model/data/classes.hpp"
#include "model/front/options.hpp"

namespace jostle::model {

/// By its config.json.
bool is_cross_encoder(const Json& config);

/// Has the data give pairs if the `model` reads them, by its `config` and its `list` of classes, by the data
/// and by the options. Throws InputError if the two do not fit, or if that would be a guess.
void settle_pairs(const std::string& model, const Json& config, const ClassList& list, const Options& options,
                  Dataset& data);

}  // namespace jostle::model
