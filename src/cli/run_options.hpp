// The options that a run keeps from one sitting to the next.
#pragma once

#include "cli/sitting.hpp"

namespace jostle {

/// Stores what the user has `given` to a new run, or holds it to what a run that has begun has stored.
/// Returns the run's options. Throws InputError if they differ, or if the run asks for what the user has not
/// granted.
Json take_up_run(Store& store, const Json& given, const Sitting& sitting);

}  // namespace jostle
