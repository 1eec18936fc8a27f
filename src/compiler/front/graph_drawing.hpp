#pragma once

#include "base/text.hpp"

namespace jostle {

/// An SVG of the field `graph` of finding.json, with data flowing downwards.
std::string draw_graph(const Json& nodes);

}  // namespace jostle
