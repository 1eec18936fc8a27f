// What a model's job does beside fuzzing and replaying, each in a file of its own.
#pragma once

#include "model/front/requests.hpp"
#include "model/setup/loading.hpp"
#include "protocol/service.hpp"

namespace jostle::model {

/// For a model and its data or for a file of activations.
message::NeuronCoverage measure_coverage(Context& context);

/// Keeps a criterion on activations that the caller works out, for python/jostle/criteria.py.
void serve_criterion(Service& service, Context& context);

/// Throws InputError unless the preprocessing beside `model` gives what its source's own processor does.
/// `probes` is an .npz file of image0, image1 and so on, and of what that processor made of each: input0,
/// input1 and so on.
void check_pixels(const fs::path& model, const fs::path& probes);

}  // namespace jostle::model
