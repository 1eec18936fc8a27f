// The reference interpreter. Floats are held as float64 and integers exactly, so the only rounding is the
// one that a mode asks for. Every float operation is an ATen call, so a gradient flows from any output back
// to a leaf that requires one.
#pragma once

#include "ops/operator.hpp"

namespace jostle {

class Interpreter {
 public:
  /// An empty graph, to grow with `bind` and `append`. No value may exceed `element_limit`.
  explicit Interpreter(int opset, std::int64_t element_limit = max_elements);
  /// Runs `graph`, rounding every value to its declared type. Throws a NoAnswer.
  explicit Interpreter(const Graph& graph, std::int64_t element_limit = max_elements);

  void bind(const std::string& name, const Tensor& value);
  /// Evaluates one more node. An operator that has only a function body is inlined. Throws a NoAnswer.
  void append(const Node& node);

  /// Every value of the rounded run.
  const Values& values() const { return rounded_; }
  /// What the rounded run left open.
  const Noise& notes() const { return notes_; }

  /// The graph again, rounding only at Cast and where `noise` chooses to: as a correct target with other
  /// rounding might run it. Throws a NoAnswer if that leads a node out of what is defined.
  std::vector<Tensor> rerun(const std::vector<std::string>& outputs, Noise& noise) const;

 private:
  struct Step {
    Node node;
    const Operator* op;
    const Schema* schema;
    bool inlined;
  };

  void append(const Node& node, int opset, bool inlined);
  /// Adds the step's results to `computed`. Operands come from there, or else from the rounded run.
  void evaluate(const Step& step, Values& computed, Noise& noise, bool rounds) const;

  int opset_;
  std::int64_t element_limit_;
  std::vector<Step> steps_;
  Values rounded_;
  Noise notes_;
  int inlined_ = 0;
};

}  // namespace jostle
