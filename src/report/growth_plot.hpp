#pragma once

#include "report/svg.hpp"

namespace jostle {

/// A count that only rises.
struct Growth {
  /// Where it rose by one, ascending.
  std::vector<double> steps;
  /// Where it was last measured.
  double end = 0;
};

struct Series {
  std::string name;
  std::vector<Growth> repeats;
};

/// A line for the median of each series, in a band from its lowest repeat to its highest. The CSV has every
/// repeat at the same points.
Figure plot_growth(std::string name, std::string title, std::string_view x_name, std::string_view y_name,
                   const std::vector<Series>& series);

}  // namespace jostle
