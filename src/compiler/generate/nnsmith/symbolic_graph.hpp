#pragma once

#include "compiler/generate/growing_graph.hpp"
#include "compiler/generate/nnsmith/rules.hpp"

namespace jostle {

/// A graph whose shapes and attributes are unknowns, kept satisfiable as it grows.
class SymbolicGraph {
 public:
  /// Starts from one placeholder.
  SymbolicGraph(z3::context& context, Recipe& recipe);

  /// Tries one insertion, forward or backward.
  bool try_insertion();
  /// Steers each unknown into a random range, as far as the constraints allow.
  void bin_unknowns();
  /// The graph with the solver's numbers, and leaves drawn from [3, 7]. Throws a NoAnswer.
  Graph concretize();

 private:
  struct Value {
    SymbolicType type;
    bool is_placeholder = true;
  };
  struct Insertion {
    SymbolicNode node;
    std::vector<std::size_t> operands;
    std::size_t result;
  };

  bool insert_forward(const Rule& rule);
  bool insert_backward(const Rule& rule);
  /// Adds the constraints if the system stays satisfiable, and every tensor within the cap.
  bool try_constraints(const std::vector<z3::expr>& constraints, const std::vector<Sizes>& new_shapes = {});
  /// Keeps the node if its constraints can be met.
  bool try_node(const SymbolicNode& node, std::vector<Sizes> new_shapes);
  bool is_lacking(const Rule& rule, Type type) const;

  z3::context& context_;
  Recipe& recipe_;
  Random& random_;
  z3::solver solver_;
  z3::model model_;
  int symbols_made_ = 0;
  std::vector<Value> values_;
  /// In topological order.
  std::vector<Insertion> nodes_;
  std::vector<Unknown> unknowns_;
  /// Of every value and weight.
  std::vector<Sizes> shapes_;
};

/// Looks, by gradient descent, for float leaves with which no node yields NaN or infinity. The graph is valid
/// whether it finds any or not. Throws a NoAnswer.
void search_values(Graph& graph, Random& random);

}  // namespace jostle
