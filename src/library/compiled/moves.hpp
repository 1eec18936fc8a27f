// The reducer's moves on a program file. Cleaning removes whatever a move leaves unused.
#pragma once

#include "library/findings/reducer.hpp"

namespace jostle::library {

using StandIns = std::function<std::map<std::size_t, Words>(const Program&)>;

/// They drop results, calls and steps, and make inputs of values. What is left tells one fault from another.
std::vector<Move> coarse_moves(const StandIns& stand_ins);
/// They make what is left plain and small.
std::vector<Move> fine_moves(const StandIns& stand_ins);

/// As `Reduction::weight`.
std::vector<std::size_t> weight_of(const Program& program);

/// What the program calls, its syntax and its traits. Without the operations that `coarse_moves` put in the
/// place of others, unless it has no more.
std::set<std::string> features_of(const Program& program);

}  // namespace jostle::library
