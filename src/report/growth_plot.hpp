#pragma once

#include "report/svg.hpp"

namespace jostle {

/// A figure that starts at zero and changes in steps.
struct Growth {
  /// Where it changed, ascending.
  std::vector<double> steps;
  /// Where it was last measured.
  double end = 0;
  /// What it was from each step on. Empty if each step added one.
  std::vector<double> values;
};

struct Series {
  std::string name;
  std::vector<Growth> repeats;
};

/// A line for the median of each series, in a band from its lowest repeat to its highest. The CSV has every
/// repeat at the same points, and then at its own end.
Figure plot_growth(std::string name, std::string title, std::string_view x_name, std::string_view y_name,
                   const std::vector<Series>& series);

}  // namespace jostle
