#pragma once

#include "report/svg.hpp"

namespace jostle {

inline constexpr std::size_t most_venn_sets = 4;

struct NamedSet {
  std::string name;
  std::vector<std::int64_t> members;
};

/// A diagram of two to four sets, whose areas are not to scale.
Figure draw_venn(std::string name, std::string title, const std::vector<NamedSet>& sets);

}  // namespace jostle
