// A control is a case that differs from a reduced failure in one thing, and passes. The fault needs that
// thing, so a build that fails the control has a wider fault.
#pragma once

#include "base/text.hpp"
#include "compiler/findings/failure.hpp"

namespace jostle {

/// A list for the failure's pattern. It runs at most `attempts` cases.
Json find_controls(const Failure& failure, Target& target, int attempts);

/// One entry of that list. Nothing if it is damaged.
std::optional<Trial> read_control(const Json& control);

}  // namespace jostle
