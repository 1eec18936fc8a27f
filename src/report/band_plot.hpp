#pragma once

#include "report/svg.hpp"

namespace jostle {

/// A share at a whole step, with its interval.
struct BandPoint {
  int step;
  double share;
  double low;
  double high;
};

struct Band {
  std::string name;
  /// By ascending step.
  std::vector<BandPoint> points;
};

/// A small plot with a line in a band for each, on a scale from 0 to 100%.
Figure plot_bands(std::string name, std::string title, std::string_view x_name,
                  const std::vector<Band>& bands);

}  // namespace jostle
