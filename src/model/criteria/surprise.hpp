// How surprising an input's trace is beside the profile's traces of its class.
#pragma once

#include "model/criteria/criterion.hpp"

namespace jostle::model {

/// A score for each row, or NaN where there is none.
using Surprise = std::function<std::vector<double>(const Rows&)>;

Surprise likelihood_surprise(const CriterionSetup& setup);
Surprise distance_surprise(const CriterionSetup& setup);
Surprise mahalanobis_surprise(const CriterionSetup& setup);

}  // namespace jostle::model
