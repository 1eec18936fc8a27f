#pragma once

#include "compiler/generate/recipe.hpp"
#include "graph/edit.hpp"
#include "interp/interpreter.hpp"

namespace jostle {

/// A graph, and the reference's run of it.
struct Evaluated {
  Graph graph;
  Interpreter run;
};

/// Those of `types` that are within the target's range.
std::vector<Type> drawable_types(const Range& range, std::vector<Type> types);

/// A graph that is built one node at a time with concrete values. Each node is evaluated as it is drawn, and
/// is dropped again if the result is undefined, too large or dull. Few tools can pass low-bit values, so
/// those are constants, or are widened before the graph ends.
class GrowingGraph {
 public:
  /// A value that later nodes may use.
  struct Entry {
    std::string name;
    Tensor value;
    bool from_input = false;
    bool used = false;
  };

  /// An empty graph, whose names avoid those of `beside`.
  explicit GrowingGraph(Recipe& recipe, const Graph& beside = {});
  /// Goes on from the inputs and outputs of `start`, so that the pattern between them stays as it is.
  GrowingGraph(Recipe& recipe, Evaluated start);

  Recipe& recipe() const { return recipe_; }
  const Graph& graph() const { return graph_; }
  const Values& values() const { return interpreter_.values(); }

  /// Draws nodes until there are `size`. False if it got stuck.
  bool grow_to(int size);
  /// A new leaf, which joins the graph only if a node is built on it.
  Entry new_subject();
  /// A subject that is in the graph, or that some other graph has.
  Entry subject_named(const std::string& name) const { return {name, values().at(name), true}; }
  Entry borrow(const std::string& name, const Tensor& value);
  /// Adds a node of `op` that consumes `subject`. False, with the graph unchanged, if this draw is no good.
  bool try_node(const Operator& op, const Entry& subject);

  std::string add_leaf(const Tensor& value, Binding binding);
  /// Makes an initializer of it, if it is an input and a tensor.
  void freeze(const std::string& name) {
    if (graph_.is_input(name) && !values().at(name).is_sequence()) std::erase(graph_.inputs, name);
  }
  /// Adds exactly this node, and names its outputs. Throws a NoAnswer, with the graph unchanged.
  const Names& add(Node node);
  /// Has a few neighbouring nodes written as a local function.
  void outline_some();

  /// The graph, with every unused value and a few others as outputs.
  Evaluated finish() &&;

 private:
  class NodeDraft;
  class Scope;

  Entry choose_subject();
  /// Grows from a low-bit loose end if there are as many of those as `missing` nodes, and else from any
  /// value.
  bool try_growth(int missing, int failures);
  bool is_worth_keeping(const Node& node, const Tensor& subject, bool left_open);
  /// Joins an evaluated node to the graph. Nothing is built on a `dead_end`.
  void name_outputs(Node& node);
  void commit(const Node& node, bool dead_end);

  Recipe& recipe_;
  Random& random_;
  Interpreter interpreter_;
  /// Its outputs are the values that are outputs whatever else is added.
  Graph graph_;
  std::vector<Entry> entries_;
  NameSource new_name_;
  /// How many subgraphs are being drawn.
  int depth_ = 0;
};

}  // namespace jostle
