// A classifier's accuracy on unchanged inputs. One that has lost it has few seeds left to break, so the loss
// is a finding of its own, and a list of known findings has the accuracy that was accepted.
#pragma once

#include "protocol/message.hpp"
#include "protocol/options.hpp"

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
  /// How many different classes it gave.
  std::int64_t classes_given = 0;
  /// Its place among the classifiers of `--against`, from 1, or 0 for the first.
  std::int64_t against = 0;
  JOSTLE_MESSAGE(Accuracy, input, classes, labelled, correct, classes_given, against)

  double share() const {
    return labelled > 0 ? static_cast<double>(correct) / static_cast<double>(labelled) : 0;
  }
  bool is_about(const Accuracy& other) const {
    return input == other.input && classes == other.classes && against == other.against;
  }
};

namespace option {
inline const Option<std::vector<Accuracy>> accepted_accuracies{"accepted-accuracies"};
}  // namespace option

}  // namespace jostle
