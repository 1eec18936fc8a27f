// Whether a clean accuracy is low enough to be a finding.
#pragma once

#include "campaign/accuracy.hpp"

namespace jostle::model {

/// The last of the `accepted` that is about the same model. Failing that, the last for another number of
/// classes, since a model that gains a class must not lose its bar.
std::optional<Accuracy> bar_for(const Accuracy& now, std::span<const Accuracy> accepted);

/// The accuracy of answers that are given as often as the `predictions`, but blindly.
double chance_accuracy(std::span<const std::int64_t> labels, std::span<const std::int64_t> predictions,
                       std::int64_t classes);

/// Why `now` is a finding, such as "no better than chance". Empty if it is none.
std::string objection_to(const Accuracy& now, double chance, const std::optional<Accuracy>& accepted);

}  // namespace jostle::model
