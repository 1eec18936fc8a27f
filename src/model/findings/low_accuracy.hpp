#pragma once

#include "model/search/subject.hpp"
#include "protocol/finding.hpp"

namespace jostle::model {

/// A finding for each model whose clean accuracy is one. The job's `options` have the accepted accuracies.
/// `origin` goes into finding.json.
std::vector<Finding> low_accuracy_of(const Subject& subject, const Options& options, const Json& origin);

}  // namespace jostle::model
