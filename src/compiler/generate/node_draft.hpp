// How a growing graph serves an operator's `draw`.
#pragma once

#include "compiler/generate/growing_graph.hpp"

namespace jostle {

/// Collects a node and the leaves that it needs. Unless it is committed, the graph is left as it was.
class GrowingGraph::NodeDraft final : public Draft {
 public:
  NodeDraft(GrowingGraph& owner, const Schema& node_schema, Entry start);
  ~NodeDraft() override;

  std::int64_t size() override { return owner_.recipe_.leaves.size(); }
  const Tensor& subject_value() const override { return subject_.value; }
  void body(const std::string& name, const std::function<Names(BodyDraft&)>& build) override;

  /// Names the outputs and evaluates the node. Throws a NoAnswer.
  const Node& evaluate();
  void commit(bool dead_end);

 private:
  friend class Scope;

  struct Leaf {
    Entry entry;
    /// Data may be used again by other nodes. Axes, shapes and the like may not.
    bool reusable;
  };

  std::string add_leaf(Tensor value, bool is_input, bool reusable);
  std::string use_subject() override;
  std::string use_parameter(Tensor value) override;
  void start_sequence(const std::vector<Shape>& shapes) override;
  std::pair<std::string, Shape> use_operand(Type type, Domain domain, const Fits& fits,
                                            const Shape& fresh_shape) override;
  Type choose_type(const std::vector<Type>& allowed) override;

  GrowingGraph& owner_;
  Entry subject_;
  std::vector<Leaf> new_leaves_;
  Interpreter::Mark mark_;
  /// What to go back to, once a body has begun to change the graph.
  std::optional<std::pair<Graph, std::vector<Entry>>> before_body_;
  bool committed_ = false;
};

}  // namespace jostle
