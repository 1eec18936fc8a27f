#pragma once

#include "base/files.hpp"

namespace jostle::model {

/// Throws InputError unless the preprocessing beside `model` gives what its source's own processor does.
/// `probes` is an .npz file of image0, image1 and so on, and of what that processor made of each: input0,
/// input1 and so on.
void check_pixels(const fs::path& model, const fs::path& probes);

}  // namespace jostle::model
