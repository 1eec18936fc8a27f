#pragma once

#include "compiler/generate/leaves.hpp"
#include "compiler/generate/support.hpp"
#include "interp/interpreter.hpp"

namespace jostle {

/// The formal whose type an operator's subject must have.
const Formal& subject_formal(const Operator& op, const Schema& schema);

/// A graph that is built one node at a time with concrete values. Each node is evaluated as it is drawn, and
/// is dropped again if the result is undefined, too large or dull.
class GrowingGraph {
 public:
  /// A value that later nodes may use.
  struct Entry {
    std::string name;
    Tensor value;
    bool from_input = false;
    bool used = false;
  };

  /// Free type parameters take `main_type` where they can, except with `any_type_chance`.
  GrowingGraph(const Policy& policy, const Support& support, Random& random, int opset, Type main_type,
               double any_type_chance);

  /// A value to grow from: most often one that nothing uses yet.
  Entry choose_subject();
  /// A new leaf, which joins the graph only if a node is built on it.
  Entry new_subject();
  /// Adds a node of `op` that consumes `subject`. False, with the graph unchanged, if this draw is no good.
  bool try_node(const Operator& op, const Entry& subject);

  const Values& values() const { return interpreter_.values(); }
  /// The graph, with every unused value and a few others as outputs.
  Graph finish();

 private:
  class NodeDraft;

  bool is_worth_keeping(const Node& node, const Tensor& subject, bool left_open);

  const Policy& policy_;
  const Support& support_;
  Random& random_;
  Type main_type_;
  double any_type_chance_;
  LeafSource leaves_;
  Interpreter interpreter_;
  Graph graph_;
  std::vector<Entry> entries_;
  /// Results that the specification leaves partly open. Nothing is built on them.
  std::vector<std::string> dead_ends_;
  int next_name_ = 0;
};

}  // namespace jostle
