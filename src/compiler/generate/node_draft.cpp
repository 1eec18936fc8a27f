#include "compiler/generate/node_draft.hpp"

namespace jostle {
namespace {

constexpr double constant_node_chance = 0.1;
constexpr int deepest_body = 2;
constexpr int draws_per_body = 10;

}  // namespace

/// A body grows as a part of the graph, and its nodes are moved out when it is done. The leaves that they
/// brought stay behind, and so are captured.
class GrowingGraph::Scope final : public Draft::BodyDraft {
 public:
  explicit Scope(NodeDraft& draft)
      : draft_(draft),
        owner_(draft.owner_),
        first_node_(owner_.graph_.nodes.size()),
        mark_(owner_.interpreter_.mark()) {
    ++owner_.depth_;
  }
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;
  ~Scope() override { --owner_.depth_; }

  std::string input(const Tensor& first) override {
    const std::string name = owner_.borrow(owner_.new_name_(), first).name;
    inputs_.push_back(port(name));
    return name;
  }

  std::string subject() override { return draft_.use_subject(); }

  std::string grow(const std::string& from, bool same_shape) override {
    const Tensor model = owner_.values().at(from);
    std::string tip = from;
    for (int wanted = owner_.random_.one_of({1, 1, 2, 3}), draws = 0; wanted > 0 && draws < draws_per_body;
         ++draws) {
      const Operator* op = owner_.recipe_.draw_operator(model, /*unbiased=*/draws > 3);
      if (op == nullptr || !owner_.try_node(*op, owner_.subject_named(tip))) continue;
      const std::string& name = owner_.graph_.nodes.back().outputs.front();
      const Tensor& result = owner_.values().at(name);
      const bool fits = same_shape ? result.data.sizes() == model.data.sizes() : result.size() > 0;
      if (result.type != model.type || result.is_sequence() || !fits || contains(owner_.graph_.outputs, name))
        continue;
      tip = name;
      --wanted;
    }
    return tip == from ? add("Identity", {from}, {}) : tip;
  }

  std::string add(const std::string& op, Names inputs, Attributes attributes) override {
    return owner_.add({op, std::move(inputs), {""}, std::move(attributes)}).front();
  }

  std::string constant(Tensor value) override { return owner_.add_leaf(value, Binding::initializer); }

  Body finish(const Names& results) {
    std::vector<Node>& nodes = owner_.graph_.nodes;
    const auto body = std::make_shared<Subgraph>(inputs_);
    for (const std::string& name : results) body->outputs.push_back(port(name));
    body->nodes.assign(nodes.begin() + static_cast<std::ptrdiff_t>(first_node_), nodes.end());
    nodes.resize(first_node_);
    const Names local = body->local_names();
    std::erase_if(owner_.entries_, [&](const Entry& entry) { return contains(local, entry.name); });
    std::erase_if(owner_.graph_.outputs, [&](const std::string& name) { return contains(local, name); });
    prune(body->nodes, {results.begin(), results.end()});
    owner_.interpreter_.rewind(mark_);
    return body;
  }

 private:
  Port port(const std::string& name) const {
    const Tensor& value = owner_.values().at(name);
    // SequenceMap needs the types, and some targets must be told that a loop's counter is a scalar.
    const bool controls = draft_.schema.op == "Loop" && inputs_.size() < 2;
    if (!declares_ && !controls && draft_.schema.op != "SequenceMap") return {name};
    return {name, value.type, controls ? std::optional(Shape()) : std::nullopt};
  }

  NodeDraft& draft_;
  GrowingGraph& owner_;
  std::size_t first_node_;
  Interpreter::Mark mark_;
  std::vector<Port> inputs_;
  bool declares_ = owner_.random_.chance(0.6);
};

GrowingGraph::NodeDraft::NodeDraft(GrowingGraph& owner, const Schema& node_schema, Entry start)
    : Draft(owner.random_, node_schema, owner.graph_.opset),
      owner_(owner),
      subject_(std::move(start)),
      mark_(owner.interpreter_.mark()) {}

GrowingGraph::NodeDraft::~NodeDraft() {
  if (committed_) return;
  owner_.interpreter_.rewind(mark_);
  if (before_body_) std::tie(owner_.graph_, owner_.entries_) = std::move(*before_body_);
}

void GrowingGraph::NodeDraft::body(const std::string& name, const std::function<Names(BodyDraft&)>& build) {
  if (owner_.depth_ == deepest_body) throw Misfit("nested too deeply");
  if (!before_body_) before_body_.emplace(owner_.graph_, owner_.entries_);
  const auto& entries_before = before_body_->second;
  Scope scope(*this);
  set(name, scope.finish(build(scope)));
  // The body may have dropped some of its draws. What it kept counts as used once the node is committed.
  for (Entry& entry : owner_.entries_) {
    const auto earlier = std::ranges::find(entries_before, entry.name, &Entry::name);
    if (earlier != entries_before.end()) entry.used = earlier->used;
  }
}

const Node& GrowingGraph::NodeDraft::evaluate() {
  while (!node.inputs.empty() && node.inputs.back().empty()) node.inputs.pop_back();
  owner_.name_outputs(node);
  owner_.interpreter_.append(node);
  return node;
}

void GrowingGraph::NodeDraft::commit(bool dead_end) {
  Graph& graph = owner_.graph_;
  for (const auto& [entry, reusable] : new_leaves_) {
    if (!entry.from_input && random.chance(constant_node_chance) &&
        contains(find_schema("Constant", opset)->output(0).types, entry.value.type)) {
      graph.nodes.push_back({"Constant", {}, {entry.name}, {{"value", entry.value}}});
    } else {
      graph.leaves[entry.name] = entry.value;
    }
    if (entry.from_input) graph.inputs.push_back(entry.name);
    if (reusable) owner_.entries_.push_back(entry);
  }
  owner_.commit(node, dead_end);
  committed_ = true;
}

std::string GrowingGraph::NodeDraft::add_leaf(Tensor value, bool is_input, bool reusable) {
  is_input &= !is_low_bit(value.type) || value.is_sequence();
  const Entry& entry =
      new_leaves_.emplace_back(Entry{owner_.new_name_(), std::move(value), is_input}, reusable).entry;
  owner_.interpreter_.bind(entry.name, entry.value);
  return entry.name;
}

std::string GrowingGraph::NodeDraft::use_subject() {
  if (subject_.name.empty()) subject_.name = add_leaf(subject_.value, subject_.from_input, /*reusable=*/true);
  return subject_.name;
}

std::string GrowingGraph::NodeDraft::use_parameter(Tensor value) {
  return add_leaf(std::move(value), random.chance(owner_.recipe_.policy.runtime_parameter_chance),
                  /*reusable=*/false);
}

void GrowingGraph::NodeDraft::start_sequence(const std::vector<Shape>& shapes) {
  std::vector<Tensor> items = map_to_vector(shapes, [&](const Shape& shape) {
    return owner_.recipe_.leaves.values(subject_.value.type, shape, Domain::any);
  });
  subject_ = {"", make_sequence(subject_.value.type, std::move(items)), /*from_input=*/true};
}

std::pair<std::string, Shape> GrowingGraph::NodeDraft::use_operand(Type type, Domain domain, const Fits& fits,
                                                                   const Shape& fresh_shape) {
  const Policy& policy = owner_.recipe_.policy;
  if (random.chance(policy.reuse_chance)) {
    std::vector<const Entry*> candidates;
    for (const Entry& entry : owner_.entries_) {
      const Tensor& value = entry.value;
      if (value.type != type || value.is_sequence() || !fits(value.data.sizes()) || !lies_in(value, domain))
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
      random.chance(policy.constant_operand_chance) || (fresh_shape.empty() && random.chance(0.6));
  return {add_leaf(owner_.recipe_.leaves.values(type, fresh_shape, domain), !constant, /*reusable=*/true),
          fresh_shape};
}

Type GrowingGraph::NodeDraft::choose_type(const std::vector<Type>& allowed) {
  const std::vector<Type> types = drawable_types(owner_.recipe_.repertoire.support.range, allowed);
  if (types.empty()) throw Misfit("no type");
  if (!random.chance(owner_.recipe_.any_type_chance)) {
    for (const Type usual : {subject_.value.type, owner_.recipe_.main_type, Type::float32}) {
      if (contains(types, usual)) return usual;
    }
  }
  // The low-bit types are many, and few operators take them.
  const auto weight_of = [&](Type type) {
    return is_low_bit(type) ? std::max(owner_.recipe_.any_type_chance, 0.01) : 1;
  };
  return types[random.weighted(map_to_vector(types, weight_of))];
}

}  // namespace jostle
