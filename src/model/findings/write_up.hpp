#pragma once

#include "model/findings/investigation.hpp"
#include "protocol/finding.hpp"

namespace jostle::model {

/// The folder of a broken seed. `origin` goes into finding.json. Several threads may call this at once.
Finding write_up(const Subject& subject, Confirmed confirmed, const Json& origin);

/// For a report's list of what was tested.
std::string describe_model(const Network& model);

/// Such as "cat → dog", or "cat → cat against dog" for two models.
std::string describe_outcome(const std::string& label, const std::vector<std::string>& classes, Fault fault);

/// A finding for each model whose clean accuracy is one. The job's `options` have the accepted accuracies.
/// `origin` goes into finding.json.
std::vector<Finding> low_accuracy_of(const Subject& subject, const Options& options, const Json& origin);

}  // namespace jostle::model
