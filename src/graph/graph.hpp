#pragma once

#include <functional>
#include <optional>
#include <variant>

#include "base/text.hpp"
#include "graph/domains.hpp"
#include "graph/tensor.hpp"

namespace jostle {

inline constexpr int min_opset = 7;

struct Subgraph;
/// A branch or a loop body. It is never changed in place, so copies of a node may share it.
using Body = std::shared_ptr<const Subgraph>;

/// Floats are held as float64, with values that float32 represents exactly.
using Attribute =
    std::variant<std::int64_t, double, std::string, Shape, std::vector<double>, Tensor, Names, Body>;
using Attributes = std::map<std::string, Attribute, std::less<>>;

struct Node {
  std::string op;
  /// An empty name is an optional input or output that is left out.
  Names inputs;
  Names outputs;
  Attributes attributes;
  /// Each run of neighbouring nodes that have this set is written to a model as one local function.
  bool outlined = false;

  /// The attribute `name`, if it has one that is an integer.
  std::int64_t integer_or(std::string_view name, std::int64_t fallback) const;
  bool has_body() const { return !bodies().empty(); }
  /// Each with the name of its attribute.
  std::vector<std::pair<std::string, Body>> bodies() const;
  /// The inputs that are given, and the outer values that its bodies capture.
  Names uses() const;
};

/// An input or output of a subgraph. ONNX lets its type go undeclared.
struct Port {
  std::string name;
  Type type = Type::undefined;
  /// Negative sizes are unknown.
  std::optional<Shape> shape;
};
Names names_of(const std::vector<Port>& ports);

/// Its nodes may also use any value of the graphs around it.
struct Subgraph {
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<Node> nodes;

  /// The names that it brings into scope: its inputs and its nodes' results.
  Names local_names() const;
};

/// A graph together with the values that it is run on. Nodes are in topological order.
struct Graph {
  int opset = min_opset;
  std::vector<Node> nodes;
  /// The leaves that are fed at run time. The others are initializers.
  Names inputs;
  Names outputs;
  Values leaves;
  /// For an input that has symbolic dimensions, the name of each. An unknown one is "", a fixed one nothing.
  std::map<std::string, std::vector<std::optional<std::string>>> symbols;
  /// If there are any, the same session is run a second time with these in place of those inputs.
  Values second_inputs;
  /// Pairs of `--set` for the target, which the model carries as metadata. A target takes only its
  /// `variations`.
  std::map<std::string, std::string> settings;

  /// The nodes of the written model's main graph, other than Constant.
  int size() const;
  bool is_input(const std::string& name) const;
  bool is_consumed(const std::string& name) const;
  /// The node that computes `name`, or null for a leaf.
  const Node* producer(const std::string& name) const;
  /// The graph of the second run alone.
  Graph second_run() const;
};

/// Calls `visit` for each of the nodes, and for those in their bodies at any depth.
void for_each_node(const std::vector<Node>& nodes, const std::function<void(const Node&)>& visit);

/// Replaces each of the node's bodies by a copy that `change` has edited.
void edit_bodies(Node& node, const std::function<void(Subgraph&)>& change);

/// Calls `rename` on each name in the node and its bodies, apart from the empty ones.
void rename_values(Node& node, const std::function<void(std::string&)>& rename);

}  // namespace jostle
