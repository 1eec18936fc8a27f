#pragma once

#include <optional>
#include <variant>

#include "graph/tensor.hpp"

namespace jostle {

inline constexpr int min_opset = 7;

/// Floats are held as float64, with values that float32 represents exactly.
using Attribute = std::variant<std::int64_t, double, std::string, Shape, std::vector<double>, Tensor>;

struct Node {
  std::string op;
  /// An empty name is an optional input or output that is left out.
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::map<std::string, Attribute, std::less<>> attributes;
};

/// A graph together with the values that it is run on. Nodes are in topological order.
struct Graph {
  int opset = min_opset;
  std::vector<Node> nodes;
  /// The leaves that are fed at run time. The others are initializers.
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  Values leaves;
  /// For an input that has symbolic dimensions, the name of each. An unknown one is "", a fixed one nothing.
  std::map<std::string, std::vector<std::optional<std::string>>> symbols;

  /// Nodes other than Constant.
  int size() const;
  bool is_input(const std::string& name) const;
  bool is_consumed(const std::string& name) const;
  /// The node that computes `name`, or null for a leaf.
  const Node* producer(const std::string& name) const;
};

}  // namespace jostle
