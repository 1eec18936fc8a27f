#pragma once

#include "campaign/store.hpp"

namespace jostle {

/// Fuzzes until the run's budget is spent or the process is interrupted, showing progress. A run that has
/// begun keeps its options, and also its budget unless this one has a limit. What is `given` must be the
/// user's own, since it is trusted.
void continue_run(Store& store, const Options& given, Budget budget);

}  // namespace jostle
