#pragma once

#include "report/experiments.hpp"

namespace jostle {

/// A card for each finding. `contents` says in words what a card shows.
Section findings_section(const Experiments& experiments, std::string_view contents);

}  // namespace jostle
