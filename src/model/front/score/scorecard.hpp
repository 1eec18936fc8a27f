// The result of `jostle score`, as score.json holds it. docs/formats.md gives the fields.
#pragma once

#include "model/front/score/statistics.hpp"

namespace jostle {

/// What a model is held to.
struct Gate {
  /// A smaller loss does not count.
  double margin = 0.01;
  /// For the clean accuracy. Without one, it must be better than chance.
  std::optional<double> min_accuracy;
};

/// All but the fields that say how it was run.
Json scorecard_of(const message::ScoreSums& sums, const Gate& gate);

/// "91.5%", "91.5% (89.6 to 93.1)" and "-1.2 (-2.0 to -0.4)".
std::string percent(double share);
std::string share_in_words(const Estimate& share);
std::string difference_in_words(const Estimate& difference);

}  // namespace jostle
