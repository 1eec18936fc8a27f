// A target's optimised run, held against its unoptimised one. That can show a fault where the reference
// cannot judge. A match proves nothing, since both runs may use one kernel.
#pragma once

#include "compiler/check/piece.hpp"

namespace jostle {

/// A failure, `unsupported` if the target does not run it, or else `inconclusive` with what was seen.
Judgement compare_modes(const Piece& piece, Target& target);

}  // namespace jostle
