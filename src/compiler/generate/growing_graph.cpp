#include "compiler/generate/growing_graph.hpp"

namespace jostle {
namespace {

constexpr double constant_node_chance = 0.1;

double non_finite_share(const Tensor& x) {
  if (!is_float(x.type) || x.size() == 0) return 0;
  const auto count = std::ranges::count_if(x.reals(), [](double value) { return !std::isfinite(value); });
  return static_cast<double>(count) / static_cast<double>(x.size());
}

bool is_uniform(const Tensor& x) {
  const std::string_view bytes(static_cast<const char*>(x.data.const_data_ptr()), x.data.nbytes());
  const std::size_t width = x.data.element_size();
  return x.size() > 1 && bytes.substr(width) == bytes.substr(0, bytes.size() - width);
}

}  // namespace

const Formal& subject_formal(const Operator& op, const Schema& schema) {
  return op.subject_input == Operator::result_type ? schema.output(0) : schema.input(op.subject_input);
}

/// Collects a node and the leaves that it needs, without touching the graph until `commit`.
class GrowingGraph::NodeDraft final : public Draft {
 public:
  NodeDraft(GrowingGraph& owner, const Schema& node_schema, const Entry& start)
      : Draft(owner.random_, node_schema, owner.graph_.opset), owner_(owner), subject_(start) {}

  std::int64_t size() override { return owner_.leaves_.size(); }
  const Tensor& subject_value() const override { return subject_.value; }

  /// Names the outputs and evaluates the node. Throws a NoAnswer.
  const Node& evaluate() {
    while (!node.inputs.empty() && node.inputs.back().empty()) node.inputs.pop_back();
    for (std::string& name : node.outputs) name = new_name();
    for (const Leaf& leaf : new_leaves_) owner_.interpreter_.bind(leaf.entry.name, leaf.entry.value);
    owner_.interpreter_.append(node);
    return node;
  }

  void commit(bool dead_end) {
    Graph& graph = owner_.graph_;
    bool from_input = false;
    for (const auto& [entry, reusable] : new_leaves_) {
      if (!entry.from_input && random.chance(constant_node_chance) &&
          (opset >= 9 || is_float(entry.value.type)) && (opset >= 13 || entry.value.type != Type::bfloat16)) {
        graph.nodes.push_back({"Constant", {}, {entry.name}, {{"value", entry.value}}});
      } else {
        graph.leaves[entry.name] = entry.value;
      }
      if (entry.from_input) graph.inputs.push_back(entry.name);
      if (reusable) owner_.entries_.push_back(entry);
    }
    for (Entry& entry : owner_.entries_) {
      if (!contains(node.inputs, entry.name)) continue;
      entry.used = true;
      from_input |= entry.from_input;
    }
    for (const std::string& name : node.outputs) {
      if (dead_end) {
        owner_.dead_ends_.push_back(name);
      } else {
        owner_.entries_.push_back({name, owner_.values().at(name), from_input});
      }
    }
    graph.nodes.push_back(node);
  }

 private:
  struct Leaf {
    Entry entry;
    /// Data may be used again by other nodes. Axes, shapes and the like may not.
    bool reusable;
  };

  std::string new_name() { return fmt::format("v{}", owner_.next_name_++); }

  std::string use_subject() override {
    if (subject_.name.empty()) {
      subject_.name = new_name();
      new_leaves_.push_back({subject_, true});
    }
    return subject_.name;
  }

  std::string use_parameter(Tensor value) override {
    new_leaves_.push_back(
        {{new_name(), std::move(value), random.chance(owner_.policy_.runtime_parameter_chance)}, false});
    return new_leaves_.back().entry.name;
  }

  std::pair<std::string, Shape> use_operand(Type type, Domain domain, const Fits& fits,
                                            const Shape& fresh_shape) override {
    if (random.chance(owner_.policy_.reuse_chance)) {
      std::vector<const Entry*> candidates;
      for (const Entry& entry : owner_.entries_) {
        if (entry.value.type != type || !fits(entry.value.data.sizes()) || !lies_in(entry.value, domain))
          continue;
        // Joining a loose end keeps the outputs few.
        candidates.insert(candidates.end(), entry.used || entry.name == subject_.name ? 1 : 4, &entry);
      }
      if (!candidates.empty()) {
        const Entry& chosen = *random.pick(candidates);
        return {chosen.name, chosen.value.shape()};
      }
    }
    const bool constant =
        random.chance(owner_.policy_.constant_operand_chance) || (fresh_shape.empty() && random.chance(0.6));
    new_leaves_.push_back({{new_name(), owner_.leaves_.values(type, fresh_shape, domain), !constant}, true});
    return {new_leaves_.back().entry.name, fresh_shape};
  }

  Type choose_type(const std::vector<Type>& allowed) override {
    if (allowed.empty()) throw Misfit("no type");
    if (!random.chance(owner_.any_type_chance_)) {
      for (const Type usual : {subject_.value.type, owner_.main_type_, Type::float32}) {
        if (contains(allowed, usual)) return usual;
      }
    }
    return random.pick(allowed);
  }

  GrowingGraph& owner_;
  Entry subject_;
  std::vector<Leaf> new_leaves_;
};

GrowingGraph::GrowingGraph(const Policy& policy, const Support& support, Random& random, int opset,
                           Type main_type, double any_type_chance)
    : policy_(policy),
      support_(support),
      random_(random),
      main_type_(main_type),
      any_type_chance_(any_type_chance),
      leaves_(policy, random),
      interpreter_(opset, leaves_.element_limit()),
      graph_{.opset = opset} {}

GrowingGraph::Entry GrowingGraph::new_subject() {
  return {"", leaves_.values(main_type_, leaves_.shape(), Domain::any),
          !random_.chance(policy_.constant_subject_chance)};
}

GrowingGraph::Entry GrowingGraph::choose_subject() {
  const bool branches = random_.chance(policy_.branch_chance);
  std::vector<double> weights;
  for (const Entry& entry : entries_) {
    double weight = branches || !entry.used ? 1 : 0.001;
    if (!entry.from_input) weight *= 0.1;
    if (entry.value.size() <= 1) weight *= 0.3;
    weights.push_back(weight);
  }
  weights.push_back(branches ? 0.6 : 0.02);
  const std::size_t chosen = random_.weighted(weights);
  return chosen < entries_.size() ? entries_[chosen] : new_subject();
}

bool GrowingGraph::try_node(const Operator& op, const Entry& subject) {
  const Schema& schema = *find_schema(op.name, graph_.opset);
  NodeDraft draft(*this, schema, subject);
  try {
    const int open_before = interpreter_.notes().open_results();
    const int refusals_before = interpreter_.notes().refusals();
    op.draw(draft);
    const Node& node = draft.evaluate();
    const bool left_open = interpreter_.notes().open_results() > open_before;
    if (interpreter_.notes().refusals() > refusals_before) return false;
    if (support_.lacking.contains(kernel_key(node, schema, values()))) return false;
    if (!is_worth_keeping(node, subject.value, left_open)) return false;
    draft.commit(left_open);
    return true;
  } catch (const NoAnswer&) {
    return false;
  }
}

bool GrowingGraph::is_worth_keeping(const Node& node, const Tensor& subject, bool left_open) {
  const Tensor& result = values().at(node.outputs.front());
  if (result.rank() > 6) return false;
  const bool emptied = result.size() == 0 && subject.size() > 0 && !leaves_.allows_empty();
  const bool spoiled = non_finite_share(result) > non_finite_share(subject) + 0.1;
  const bool flattened = is_uniform(result) && !is_uniform(subject) && subject.size() > 1;
  return !(left_open || emptied || spoiled || flattened) || random_.chance(policy_.keep_dull_chance);
}

Graph GrowingGraph::finish() {
  Graph graph = graph_;
  for (const Entry& entry : entries_) {
    const Node* source = graph.producer(entry.name);
    const bool computed = source != nullptr && source->op != "Constant";
    if (computed && (!entry.used || random_.chance(policy_.inner_output_chance)))
      graph.outputs.push_back(entry.name);
  }
  graph.outputs.insert(graph.outputs.end(), dead_ends_.begin(), dead_ends_.end());
  if (!graph.inputs.empty() && random_.chance(policy_.pass_through_chance))
    graph.outputs.push_back(random_.pick(graph.inputs));
  return graph;
}

}  // namespace jostle
