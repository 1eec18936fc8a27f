// The trees of an ensemble, apart from the two ways in which ONNX lays them out in attributes.
#pragma once

#include "graph/graph.hpp"

namespace jostle::classical {

/// In the order of TreeEnsemble's codes.
enum class Test : std::uint8_t { at_most, less, at_least, greater, equal, unequal, member, leaf };
/// As ONNX spells it, such as "BRANCH_LEQ".
std::string name_of(Test test);

struct Vote {
  /// A position among the targets or the classes.
  std::int64_t target;
  double weight;
};

struct TreeNode {
  Test test = Test::leaf;
  std::int64_t feature = 0;
  double threshold = 0;
  std::vector<double> members;
  bool passes_nan = false;
  /// Positions in the forest's nodes. Several nodes may lead to one.
  std::size_t yes = 0;
  std::size_t no = 0;
  std::vector<Vote> votes;

  bool is_leaf() const { return test == Test::leaf; }
  bool passes(double value) const;
};

struct Forest {
  std::vector<TreeNode> nodes;
  std::vector<std::size_t> roots;
  /// Of its thresholds and weights.
  Type type = Type::float32;

  /// The positions of the nodes that `root` leads to, each once, depth first.
  std::vector<std::size_t> tree_from(std::size_t root) const;
  /// Whether the next split tests the same feature for another value, with the same `yes`. That is how
  /// converters spell a set of categories, and the only way in which splits share a branch.
  bool is_chained(const TreeNode& split) const;
  /// Whether it has votes, and all are for one target.
  bool votes_for_one_target() const;
};

inline bool has_forest(const Node& node) { return node.op.starts_with("ai.onnx.ml.TreeEnsemble"); }

/// Throws Invalid if the lists do not fit together. It does not look for cycles.
Forest read_forest(const Node& node);
/// The attributes that give an operator `op` these trees, without the nodes that no root leads to. A leaf of
/// TreeEnsemble has exactly one vote.
Attributes forest_attributes(const Forest& forest, const std::string& op);
/// Puts those in the place of the node's own.
void replace_forest(Node& node, const Forest& forest);

}  // namespace jostle::classical
