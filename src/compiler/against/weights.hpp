// The copy's weights, held against the original's.
#pragma once

#include "compiler/against/model.hpp"

namespace jostle::against {

/// What is left of the step of a weight that has A's numbers back. It covers a change too slight to unpair
/// it.
inline constexpr double share_of_step_left = 1.0 / 16;

/// A weight of B that is one of A but for some elements or for its scales, or that has lost most of its
/// digits.
struct SuspectWeight {
  std::string name;
  /// What is wrong with it.
  std::string detail;
  /// As A has it, and those that must be tried together with it.
  Values originals;
  /// If the scales are suspect: A's numbers with B's scales, which show whether their factors cancel.
  Values unrounded;
};

struct Weights {
  /// The constants for a relaxed run. One that is a rounded weight of A has A's numbers back.
  Values values;
  /// For each rounded weight, how far apart the numbers that it could hold are. They broadcast with it.
  std::map<std::string, at::Tensor, std::less<>> steps;
  /// Those, and the constants that are computed from them.
  std::set<std::string, std::less<>> inexact;
  std::vector<SuspectWeight> suspects;
  /// How many of its float weights B has from A, and how many it has.
  int paired = 0;
  int count = 0;
};

/// The constants for a relaxed run, in which those that are `given` take the place of the model's own.
Values relaxed_constants(const Model& model, const Values& given = {});

/// `originals` are A's relaxed constants.
Weights pair_weights(const Model& a, const Values& originals, const Model& b);

/// How far apart the numbers of the value's float type are, at each element.
at::Tensor float_steps(const Tensor& value);

}  // namespace jostle::against
