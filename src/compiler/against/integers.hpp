// Generated integers are small and positive, so that they can index, count and divide. That hides a lost
// sign.
#pragma once

#include "compiler/against/model.hpp"

namespace jostle::against {

/// Whether the model only computes with an input. One that leads to an index, a size or an exponent, or that
/// a quantiser was calibrated for, has a range of its own, outside which a sound copy may differ.
bool takes_any_integer(const Model& model, const std::string& input);

/// Sets of numbers from -9 to 9 for those `inputs` that hold generated integers. None is 0. Each element has
/// both signs among them, and so has its product with an element of any other input.
std::vector<Values> mixed_integers(const Values& inputs);

}  // namespace jostle::against
