#pragma once

#include "model/front/requests.hpp"
#include "model/setup/loading.hpp"

namespace jostle::model {

/// For a model and its data or for a file of activations.
message::NeuronCoverage measure_coverage(Context& context);

}  // namespace jostle::model
