// The experiments that CAC needs, on a model in the interpreter.
#pragma once

#include "model/criteria/causal.hpp"
#include "model/network/network.hpp"

namespace jostle::model {

/// With the mean of each recurrent layer in place of its steps, between which there is no value to damp.
std::vector<Tap> without_steps(std::vector<Tap> layers);

/// For a model that observes all its layers: all of a short chain, and otherwise an early, a middle and the
/// last, or the last three of a text model.
std::vector<std::int64_t> causal_layers(const Network& network);

/// Links the layers that the model observes. `profile` gives the neurons of the profile at the model's taps.
std::unique_ptr<Interventions> intervene_in(Network& network, const std::function<at::Tensor()>& profile);

}  // namespace jostle::model
