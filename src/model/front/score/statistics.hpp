// Intervals and tests over inputs. The draws of one input go together, so it is the unit of each.
#pragma once

#include "model/front/score/sums.hpp"

namespace jostle {

/// A share, or a difference of two, with its 95% interval.
struct Estimate {
  double accuracy = 0;
  double low = 0;
  double high = 0;
  std::int64_t inputs = 0;
  JOSTLE_MESSAGE(Estimate, accuracy, low, high, inputs)
};

/// Wilson's interval, for as many independent draws as would vary so much. That is at least one for each
/// input.
Estimate share_of(const Sums& sums);

/// For sums of paired differences. A normal interval, widened where few inputs differ.
Estimate difference_of(const Sums& sums);

/// How often a model that truly loses `allowed` would show such a loss, or a greater one.
double chance_of_such_loss(const Sums& differences, double allowed = 0);

/// Which of the p-values are significant by Holm's method, at the `level` for all together.
std::vector<bool> significant_by_holm(const std::vector<double>& chances, double level);

/// The loss that one of so many `tests` would show four times in five, with these inputs.
double detectable_loss(const Sums& differences, std::size_t tests);

/// Each test has this chance to find a loss that is not there. It is one side of an interval.
inline constexpr double loss_level = 0.025;

}  // namespace jostle
