// A control is a program that differs from a reduced finding in one trait, and passes. The finding needs that
// trait, so a build that fails the control has a wider fault.
#pragma once

#include "library/program.hpp"

namespace jostle::library {

/// Texts that may be controls of the program, the likeliest first: it with ordinary values and types, and it
/// without an argument or a call.
Words control_candidates(const Program& program, const Dialect& dialect);

}  // namespace jostle::library
