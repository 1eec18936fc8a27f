// What each neuron responds to, in words.
#pragma once

#include "model/mutate/mutant.hpp"
#include "model/semantics/conductance.hpp"

namespace jostle::model {

/// For each stage, a phrase for each channel. It is empty where nothing is known.
using Phrases = std::vector<Names>;

/// From a table with a layer, a channel and a phrase in each row, as MILAN writes it. Layers are named by
/// their value in the model, or else taken in their order. Throws InputError.
Phrases read_phrases(const fs::path& path, const Names& stages, const Shape& sizes);

/// Names each channel after the 15 seeds that raise it most: the colour and the texture at its peak, and
/// their class where they agree or the stage is a late one.
Phrases describe_channels(const Stages& stages, const std::vector<Seed>& seeds, const Names& class_names,
                          ThreadPool& pool);

}  // namespace jostle::model
