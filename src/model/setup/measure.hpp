#pragma once

#include "model/setup/loading.hpp"

namespace jostle::model {

/// What `coverage neurons --json` prints, for a model and its data or for a file of activations.
Json measure_coverage(Workshop& shop);

}  // namespace jostle::model
