#pragma once

#include <string>
#include <vector>

namespace jostle {

/// The limits and probabilities of the default strategy. compiler/settings.cpp names and explains each.
struct Policy {
  int nodes = 10;
  /// The operators to draw from. Empty means all.
  std::vector<std::string> operators;

  double leaf_elements = 512;
  double large_chance = 0.015;
  double large_leaf_elements = 16384;
  double empty_chance = 0.06;
  double non_finite_chance = 0.08;
  double edge_value_chance = 0.15;
  double large_integer_chance = 0.25;
  double float32_chance = 0.45;
  double swarm_chance = 0.6;
  double old_opset_chance = 0.45;
  double reuse_chance = 0.4;
  double branch_chance = 0.2;
  double constant_operand_chance = 0.55;
  double constant_subject_chance = 0.02;
  double runtime_parameter_chance = 0.08;
  double inner_output_chance = 0.06;
  double pass_through_chance = 0.02;
  double keep_dull_chance = 0.08;
};

}  // namespace jostle
