#pragma once

#include "compiler/check/piece.hpp"
#include "protocol/finding.hpp"

namespace jostle {

/// The finding for a piece that the reference cannot run. Its script reads the piece's `files` from its own
/// folder, and holds the target to the unoptimised results there.
Finding write_up_piece(const Piece& piece, const Judgement& judgement, const std::string& listing,
                       Target& target, const Json& origin);

}  // namespace jostle
