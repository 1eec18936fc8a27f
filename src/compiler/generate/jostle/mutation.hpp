// Near misses. One set of mutators serves motifs, pieces of users' models and saved cases alike.
#pragma once

#include "compiler/generate/growing_graph.hpp"

namespace jostle {

/// The most elements that a value may have in a graph that was not grown node by node.
inline constexpr std::int64_t max_start_elements = 1 << 15;

/// Runs the graph, and has the recipe follow its opset and type. Throws a NoAnswer unless it is valid and the
/// recipe admits every node.
Evaluated evaluate(Graph graph, Recipe& recipe);

/// `start` after a few mutations, each of which left it valid.
Evaluated mutate(Evaluated start, Recipe& recipe, int at_least);

/// Hides some sizes of the inputs behind symbolic or unknown dimensions. Now and then it adds a second run,
/// at another size if the graph allows one.
void make_symbolic(Graph& graph, Recipe& recipe);

/// One mutation in the making. A mutator throws a NoAnswer where it finds nothing to work on.
struct Edit {
  Graph graph;
  /// Of the graph as it was.
  const Values& values;
  Recipe& recipe;
  Random& random = recipe.random;
  NameSource new_name{graph};

  /// The position of a node other than a Constant.
  std::size_t some_node();
  /// The name of an operand that is a tensor, and the position of its consumer.
  std::pair<std::string, std::size_t> some_operand();
  /// A leaf that is a tensor.
  std::pair<const std::string, Tensor>& some_leaf();

  std::string constant(const Tensor& value);
  /// Inserts a node before `position`, which it advances, and returns the name of the result. `type` is that
  /// of the node's data.
  std::string insert(std::size_t& position, Node node, Type type);
};

struct Mutator {
  std::string_view name;
  void (*apply)(Edit&);
  double weight;
};

std::span<const Mutator> all_mutators();

/// Has the node at `position` take its float operands from DequantizeLinear, and give its result to
/// QuantizeLinear.
void quantize_node(Edit& edit, std::size_t position);

}  // namespace jostle
