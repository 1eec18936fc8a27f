#pragma once

#include "model/setup/loading.hpp"

namespace jostle::model {

/// The part of a text model after its sentence embedding, as a model of its own in the cache folder. From
/// then on, the neurons of `whole` are that embedding. Throws InputError.
LoadedModel head_of(Context& context, Classifier& whole);

}  // namespace jostle::model
