// The reference interpreter. Floats are held as float64 and integers exactly, so the only rounding is the
// one that a mode asks for. Every float operation is an ATen call, so a gradient flows from any output back
// to a leaf that requires one.
#pragma once

#include "ops/operator.hpp"

namespace jostle {

/// How often one node, with all that is nested in it, may run a branch or a loop body.
inline constexpr std::int64_t max_body_runs = 20000;

class Interpreter {
 public:
  /// An empty graph, to grow with `bind` and `append`. No value may exceed `element_limit`.
  explicit Interpreter(int opset, std::int64_t element_limit = max_elements);
  /// Runs `graph`, rounding every value to its declared type. Throws a NoAnswer.
  explicit Interpreter(const Graph& graph, std::int64_t element_limit = max_elements);

  void bind(const std::string& name, const Tensor& value);
  /// Evaluates one more node. An operator that has only a function body is inlined. Throws a NoAnswer.
  void append(const Node& node);

  /// A point to go back to, for a caller that tries nodes out.
  struct Mark {
    std::size_t steps;
    std::size_t plain_nodes;
    Noise notes;
  };
  Mark mark() const { return {steps_.size(), plain_nodes_.size(), notes_}; }
  /// Forgets the nodes that were appended since. Their values stay until a name is used again.
  void rewind(const Mark& mark);

  /// Every value of the rounded run.
  const Values& values() const { return rounded_; }
  /// What the rounded run left open.
  const Noise& notes() const { return notes_; }
  /// The nodes so far, with each branch and loop replaced by the path that it took.
  const std::vector<Node>& plain_nodes() const { return plain_nodes_; }

  /// The graph again, rounding only at Cast and where `noise` chooses to: as a correct target with other
  /// rounding might run it. Throws a NoAnswer if that leads a node out of what is defined.
  std::vector<Tensor> rerun(const Names& outputs, Noise& noise) const;

 private:
  class Unroller;

  struct Step {
    Node node;
    /// Null for a step that only requires its input to be as in the rounded run.
    const Operator* op;
    const Schema* schema;
    bool inlined;
  };

  void append(const Node& node, int opset, bool inlined);
  /// Adds the step's results to `computed`. Operands come from there, or else from the rounded run.
  void evaluate(const Step& step, Values& computed, Noise& noise, bool rounds) const;
  std::string new_name();

  int opset_;
  std::int64_t element_limit_;
  std::vector<Step> steps_;
  std::vector<Node> plain_nodes_;
  Values rounded_;
  Noise notes_;
  std::int64_t names_made_ = 0;
  /// How many bodies the node that is being appended may still run.
  std::int64_t bodies_left_ = 0;
};

}  // namespace jostle
