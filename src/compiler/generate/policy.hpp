#pragma once

#include <string>
#include <vector>

namespace jostle {

/// The limits and probabilities of the strategies. compiler/settings.cpp names and explains each.
struct Policy {
  int nodes = 10;
  /// Whether a motif with more nodes than that is left out, rather than used whole.
  bool exact_nodes = true;
  /// The operators to draw from. Empty means all.
  std::vector<std::string> operators;

  double leaf_elements = 512;
  double large_chance = 0.015;
  double large_leaf_elements = 16384;
  double huge_chance = 0.003;
  double huge_leaf_elements = 131072;
  double threads_chance = 0.5;
  double settings_chance = 0.15;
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
  double symbolic_chance = 0.12;
  double second_run_chance = 0.35;
  double local_function_chance = 0.03;

  double corpus_chance = 0.5;
  double saved_chance = 0.3;
  double motif_chance = 0.3;
  double function_body_chance = 0.03;
  double mutation_chance = 0.55;

  bool avoid_known = true;

  bool binning = true;
  bool value_search = true;
};

}  // namespace jostle
