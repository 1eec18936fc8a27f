#pragma once

#include <vector>

#include "report/svg.hpp"

namespace jostle {

struct Bar {
  std::string label;
  std::int64_t part;
  std::int64_t whole;
};

/// A bar for each share, on a scale up to `top`, which is a fraction.
Figure plot_shares(std::string name, std::string title, std::string_view x_name, const std::vector<Bar>& bars,
                   double top);

}  // namespace jostle
