// One of the two models that `check --against` compares. A is the original, and B its copy.
#pragma once

#include <set>

#include "graph/graph.hpp"

namespace jostle::against {

inline bool is_half(Type type) { return type == Type::float16 || type == Type::bfloat16; }
inline bool quantizes(const Node& node) { return node.op == "QuantizeLinear"; }
inline bool dequantizes(const Node& node) { return node.op == "DequantizeLinear"; }

/// The graph with each quantised operator that it knows as DequantizeLinear, a float operator and
/// QuantizeLinear. Those nodes may have forms that the graph's opset lacks.
Graph spelled_out(Graph graph);
/// What the names of the values that this adds end with, before any number.
inline constexpr std::string_view spelled_suffix = "/spelled";

struct Model {
  /// Computes its constants. Throws a NoAnswer.
  explicit Model(Graph written);

  /// As its file has it.
  Graph source;
  /// Spelled out, and without the nodes that reach no output.
  Graph graph;
  /// Every value that no input changes.
  Values constants;
  /// The nodes that are random, or that the reference lacks. Their results are made up.
  std::vector<std::size_t> gaps;
  bool is_quantized = false;
  bool has_halves = false;

  bool is_narrow() const { return is_quantized || has_halves; }
  /// Null for a leaf.
  const Node* producer(const std::string& name) const;
  const std::vector<const Node*>& consumers(const std::string& name) const;
  /// The index of the node that computes it, or -1 for a leaf.
  std::int64_t position(const std::string& name) const;
  bool is_constant(const Node& node) const;

  Model(const Model&) = delete;
  Model& operator=(const Model&) = delete;

 private:
  std::map<std::string, std::int64_t, std::less<>> positions_;
  std::map<std::string, std::vector<const Node*>, std::less<>> consumers_;
};

/// The indices, in order, of the nodes that compute the `ends` from values that are `given`.
std::vector<std::size_t> nodes_between(const std::vector<Node>& nodes, const Names& ends,
                                       const std::function<bool(const std::string&)>& given);

/// Whether the node, or one in its bodies, is random or has no meaning in the reference.
bool is_gap(const Node& node, int opset);

}  // namespace jostle::against
