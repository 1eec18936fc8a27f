#pragma once

#include "campaign/finding.hpp"
#include "model/search/subject.hpp"

namespace jostle::model {

/// The finding that the first model's clean accuracy is, if it is one. The job's `options` have the accepted
/// accuracies. `origin` goes into finding.json.
std::optional<Finding> low_accuracy_of(const Subject& subject, const Json& options, const Json& origin);

}  // namespace jostle::model
