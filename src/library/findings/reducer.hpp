#pragma once

#include <functional>

#include "library/program.hpp"

namespace jostle::library {

/// Ways to make a program smaller.
using Candidates = std::vector<std::vector<Edit>>;
using Move = std::function<Candidates(const Program&)>;
Candidates bypass_calls(const Program& program);
Candidates drop_arguments(const Program& program);
Candidates drop_items(const Program& program);
Candidates shrink_numbers(const Program& program);

/// For a program of statements at the top level. `literals` gives an expression that can stand for the value
/// of each.
std::vector<Move> moves_for_script(
    std::function<std::map<std::size_t, std::string>(const Program&)> literals);

struct Reduction {
  /// The program that a text cleans to.
  std::function<Program(const std::string&)> clean;
  std::function<bool(const Program&)> still_fails;
  std::vector<Move> moves;
  /// Most calls of `still_fails`.
  int attempts;
  /// What matters more than a program's size, and must not grow.
  std::function<std::vector<std::size_t>(const Program&)> weight = [](const Program&) {
    return std::vector<std::size_t>();
  };
};

/// Makes the moves in turn, until none helps. The result is the last program that `still_fails` accepted.
Program reduce(Program program, const Reduction& reduction);

}  // namespace jostle::library
