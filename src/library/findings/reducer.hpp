#pragma once

#include <functional>

#include "library/program.hpp"

namespace jostle::library {

/// Ways to make a program smaller.
using Candidates = std::vector<std::vector<Edit>>;
Candidates bypass_calls(const Program& program);
Candidates drop_arguments(const Program& program);

struct Reduction {
  /// The program that a text cleans to.
  std::function<Program(const std::string&)> clean;
  std::function<bool(const Program&)> still_fails;
  /// By statement, an expression that can stand for its value.
  std::function<std::map<std::size_t, std::string>(const Program&)> literals;
  /// Most calls of `still_fails`.
  int attempts;
};

/// Drops statements and arguments, bypasses calls, writes out values and shrinks numbers. The result is the
/// last program that `still_fails` accepted.
Program reduce(Program program, const Reduction& reduction);

}  // namespace jostle::library
