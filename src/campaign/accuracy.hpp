// A classifier's accuracy on unchanged inputs. A model that has lost it has few seeds left to break, so the
// loss must be a finding of its own.
#pragma once

#include <span>

#include "base/text.hpp"

namespace jostle {

/// The kind of that finding.
inline constexpr std::string_view low_accuracy = "low-accuracy";

struct Accuracy {
  /// "image" or "text".
  std::string input;
  std::int64_t classes = 0;
  /// Of the inputs that have a label.
  std::int64_t labelled = 0;
  std::int64_t correct = 0;
  /// How many different classes the model gave.
  std::int64_t classes_given = 0;
  /// The model's place among those of `--against`, from 1, or 0 for the first model.
  std::int64_t against = 0;

  double share() const {
    return labelled > 0 ? static_cast<double>(correct) / static_cast<double>(labelled) : 0;
  }
  bool is_about(const Accuracy& other) const {
    return input == other.input && classes == other.classes && against == other.against;
  }
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Accuracy, input, classes, labelled, correct, classes_given,
                                                against)

/// Each model's, from what a run learnt in its set-up.
std::vector<Accuracy> accuracies_in(const Json& support);

/// The last of the `accepted` that is about the same model. Failing that, the last for another number of
/// classes, since a model that gains a class must not lose its bar.
std::optional<Accuracy> bar_for(const Accuracy& now, std::span<const Accuracy> accepted);

/// The accuracy of answers that are given as often as the `predictions`, but blindly.
double chance_accuracy(std::span<const std::int64_t> labels, std::span<const std::int64_t> predictions,
                       std::int64_t classes);

/// Why `now` is a finding, such as "no better than chance". Empty if it is none.
std::string objection_to(const Accuracy& now, double chance, const std::optional<Accuracy>& accepted);

}  // namespace jostle
