#include "compiler/generate/growing_graph.hpp"

#include "compiler/generate/node_draft.hpp"

namespace jostle {
namespace {

constexpr int draws_per_node = 40;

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

std::vector<Type> drawable_types(const Range& range, std::vector<Type> types) {
  if (range.lacks.contains("low-bit")) std::erase_if(types, is_low_bit);
  return types;
}

GrowingGraph::GrowingGraph(Recipe& recipe, const Graph& beside)
    : recipe_(recipe),
      random_(recipe.random),
      interpreter_(recipe.opset, recipe.leaves.element_limit()),
      graph_{.opset = recipe.opset},
      new_name_(beside) {}

GrowingGraph::GrowingGraph(Recipe& recipe, Evaluated start)
    : recipe_(recipe),
      random_(recipe.random),
      interpreter_(std::move(start.run)),
      graph_(std::move(start.graph)),
      new_name_(graph_) {
  const auto is_narrow = [&](const std::string& name) { return is_low_bit(values().at(name).type); };
  std::erase_if(graph_.inputs, is_narrow);
  if (is_low_bit(recipe_.main_type)) recipe_.main_type = Type::float32;
  for (const std::string& name : graph_.inputs) entries_.push_back({name, values().at(name), true, true});
  std::erase_if(graph_.outputs, [&](const std::string& name) {
    const bool is_loose_end = !graph_.leaves.contains(name) && !graph_.is_consumed(name);
    if (is_loose_end) entries_.push_back(subject_named(name));
    return is_loose_end || is_narrow(name);
  });
}

GrowingGraph::Entry GrowingGraph::new_subject() {
  return {"", recipe_.leaves.values(recipe_.main_type, recipe_.leaves.shape(), Domain::any),
          !random_.chance(recipe_.policy.constant_subject_chance)};
}

GrowingGraph::Entry GrowingGraph::borrow(const std::string& name, const Tensor& value) {
  interpreter_.bind(name, value);
  return entries_.emplace_back(name, value, true, true);
}

GrowingGraph::Entry GrowingGraph::choose_subject() {
  const bool branches = random_.chance(recipe_.policy.branch_chance);
  std::vector<double> weights;
  for (const Entry& entry : entries_) {
    double weight = branches || !entry.used ? 1 : 0.001;
    if (!entry.from_input) weight *= 0.1;
    if (entry.value.is_sequence() || entry.value.size() <= 1) weight *= entry.value.is_sequence() ? 10 : 0.3;
    if (is_low_bit(entry.value.type) && !entry.used) weight *= 10;
    weights.push_back(weight);
  }
  weights.push_back(branches ? 0.6 : 0.02);
  const std::size_t chosen = random_.weighted(weights);
  return chosen < entries_.size() ? entries_[chosen] : new_subject();
}

bool GrowingGraph::try_growth(int missing, int failures) {
  const auto needs_widening = [](const Entry& entry) { return !entry.used && is_low_bit(entry.value.type); };
  if (std::ranges::count_if(entries_, needs_widening) >= missing) {
    const Entry subject = *std::ranges::find_if(entries_, needs_widening);
    return try_node(*find_operator(random_.one_of({"Cast", "DequantizeLinear"})), subject);
  }
  const Entry subject = failures % 8 == 7 ? new_subject() : choose_subject();
  // After a few misses the favoured operators evidently do not fit what the graph has.
  const Operator* op = recipe_.draw_operator(subject.value, /*unbiased=*/failures >= 6);
  return op != nullptr && try_node(*op, subject);
}

bool GrowingGraph::grow_to(int size) {
  for (int missing = size - graph_.size(), failures = 0; missing > 0;) {
    if (failures == draws_per_node) return false;
    const bool grew = try_growth(missing, failures);
    failures = grew ? 0 : failures + 1;
    missing -= grew ? 1 : 0;
  }
  return true;
}

bool GrowingGraph::try_node(const Operator& op, const Entry& subject) {
  const Schema* schema = find_schema(op.name, graph_.opset);
  if (schema == nullptr) return false;
  const Noise before = interpreter_.notes();
  NodeDraft draft(*this, *schema, subject);
  try {
    op.draw(draft);
    const Node& node = draft.evaluate();
    const bool left_open = interpreter_.notes().open_results() > before.open_results();
    if (interpreter_.notes().refusals() > before.refusals()) return false;
    if (!recipe_.repertoire.admits(node, graph_.opset, values()) ||
        !is_worth_keeping(node, subject.value, left_open))
      return false;
    draft.commit(left_open || values().at(node.outputs.front()).is_maps());
    return true;
  } catch (const NoAnswer&) {
    return false;
  }
}

bool GrowingGraph::is_worth_keeping(const Node& node, const Tensor& subject, bool left_open) {
  const Tensor& result = values().at(node.outputs.front());
  if (result.rank() > 6 || result.size() > std::max(subject.size(), recipe_.leaves.element_limit()))
    return false;
  if (recipe_.avoidance != nullptr) {
    Features features;
    add_features(node, graph_, values(), features);
    if (random_.chance(recipe_.avoidance->rejection_chance(features))) return false;
  }
  const bool emptied =
      result.size() == 0 && !result.is_sequence() && subject.size() > 0 && !recipe_.leaves.allows_empty();
  const bool spoiled = non_finite_share(result) > non_finite_share(subject) + 0.1;
  const bool flattened = is_uniform(result) && !is_uniform(subject) && subject.size() > 1;
  return !(left_open || emptied || spoiled || flattened) || random_.chance(recipe_.policy.keep_dull_chance);
}

void GrowingGraph::name_outputs(Node& node) {
  for (std::string& name : node.outputs) name = name == omitted_output ? "" : new_name_();
}

void GrowingGraph::commit(const Node& node, bool dead_end) {
  const Names uses = node.uses();
  bool from_input = false;
  for (Entry& entry : entries_) {
    if (!contains(uses, entry.name)) continue;
    entry.used = true;
    from_input |= entry.from_input;
  }
  for (const std::string& name : node.outputs) {
    if (name.empty()) continue;
    if (dead_end && !is_low_bit(values().at(name).type)) {
      graph_.outputs.push_back(name);
    } else {
      entries_.push_back({name, values().at(name), from_input});
    }
  }
  graph_.nodes.push_back(node);
}

std::string GrowingGraph::add_leaf(const Tensor& value, Binding binding) {
  std::string name = new_name_();
  interpreter_.bind(name, graph_.leaves[name] = as_leaf(value));
  if (binding == Binding::input) {
    graph_.inputs.push_back(name);
    entries_.push_back({name, value, true, true});
  }
  return name;
}

const Names& GrowingGraph::add(Node node) {
  if (!recipe_.repertoire.allows(node.op)) throw Misfit("{} is not among the chosen operators", node.op);
  name_outputs(node);
  const Interpreter::Mark mark = interpreter_.mark();
  try {
    interpreter_.append(node);
    if (!recipe_.repertoire.admits(node, graph_.opset, values()))
      throw Misfit("the target lacks this {}", node.op);
  } catch (const NoAnswer&) {
    interpreter_.rewind(mark);
    throw;
  }
  commit(node, /*dead_end=*/false);
  return graph_.nodes.back().outputs;
}

void GrowingGraph::outline_some() {
  const std::int64_t first = random_.between(0, std::ssize(graph_.nodes) - 1);
  const std::span run =
      std::span(graph_.nodes)
          .subspan(first, std::min(random_.between(1, 3), std::ssize(graph_.nodes) - first));
  if (std::ranges::count(run, "Constant", &Node::op) == std::ssize(run)) return;
  for (Node& node : run) node.outlined = true;
}

Evaluated GrowingGraph::finish() && {
  for (const Entry& entry : entries_) {
    const Node* source = graph_.producer(entry.name);
    const bool computed = source != nullptr && source->op != "Constant";
    const double shown_chance = is_low_bit(entry.value.type) ? 0 : recipe_.policy.inner_output_chance;
    if (computed && (!entry.used || random_.chance(shown_chance))) graph_.outputs.push_back(entry.name);
  }
  prune(graph_);
  if (!graph_.inputs.empty() && random_.chance(recipe_.policy.pass_through_chance)) {
    const std::string& passed = random_.pick(graph_.inputs);
    if (!contains(graph_.outputs, passed)) graph_.outputs.push_back(passed);
  }
  return {std::move(graph_), std::move(interpreter_)};
}

}  // namespace jostle
