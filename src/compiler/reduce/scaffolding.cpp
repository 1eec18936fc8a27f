// Less around the nodes that matter: settings, second runs, local functions, branches and loops.
#include "compiler/reduce/reducer.hpp"
#include "graph/edit.hpp"

namespace jostle {
namespace {

using BodyChange = std::function<void(Subgraph&)>;

/// Connects the consumers of a node in the body to one of its operands. A body's output must be computed
/// inside it, so there an Identity stays.
void bypass(Subgraph& body, std::size_t position, const std::string& operand) {
  const std::string result = body.nodes[position].outputs.front();
  body.nodes[position] = {"Identity", {operand}, {result}};
  replace_uses(body.nodes, result, operand);
}

Body edited(const Subgraph& body, const BodyChange& change) {
  const auto copy = std::make_shared<Subgraph>(body);
  change(*copy);
  const Names live = names_of(copy->outputs);
  prune(copy->nodes, {live.begin(), live.end()});
  return copy;
}

std::vector<BodyChange> simplifications(const Subgraph& body) {
  std::vector<BodyChange> changes{[](Subgraph& edited) {
    // Declared types and sizes would stop the other reductions from changing them.
    for (auto* ports : {&edited.inputs, &edited.outputs}) {
      for (Port& port : *ports) {
        if (port.shape != Shape()) port = {port.name};
      }
    }
  }};
  for (std::size_t position = 0; position < body.nodes.size(); ++position) {
    for (const std::string& operand : body.nodes[position].uses()) {
      if (!body.nodes[position].outputs.front().empty())
        changes.emplace_back([=](Subgraph& edited) { bypass(edited, position, operand); });
    }
    for (const auto& [name, inner] : body.nodes[position].bodies()) {
      for (const BodyChange& change : simplifications(*inner))
        changes.emplace_back(
            [=](Subgraph& outer) { outer.nodes[position].attributes[name] = edited(*inner, change); });
    }
  }
  return changes;
}

void drop_last_output(Node& node) {
  node.outputs.pop_back();
  for (const auto& [name, body] : node.bodies())
    node.attributes[name] = edited(*body, [](Subgraph& each) { each.outputs.pop_back(); });
}

bool simplify_once(Reducer& reducer, std::size_t index) {
  const Node node = reducer.graph().nodes[index];
  if (node.outputs.size() > 1 &&
      reducer.attempt_edit([&](Graph& graph) { drop_last_output(graph.nodes[index]); }))
    return true;
  for (const auto& [name, body] : node.bodies()) {
    for (const BodyChange& change : simplifications(*body)) {
      if (reducer.attempt_edit(
              [&](Graph& graph) { graph.nodes[index].attributes[name] = edited(*body, change); }))
        return true;
    }
  }
  return false;
}

/// The graph up to the node at `index`, and then one of its bodies. Loops are unrolled instead.
std::optional<Graph> hoisted(const Trial& trial, std::size_t index, const Subgraph& body) {
  Graph graph = trial.graph;
  const Node& node = trial.graph.nodes[index];
  if (node.op != "If" && node.op != "SequenceMap") return std::nullopt;
  for (std::size_t i = 0; i < body.inputs.size(); ++i) {
    const std::span<const Tensor> items = trial.oracle.values().at(node.inputs.at(i)).parts();
    if (items.empty()) return std::nullopt;
    graph.leaves[graph.inputs.emplace_back(body.inputs[i].name)] = as_leaf(items.front());
  }
  graph.nodes.resize(index);
  graph.nodes.insert(graph.nodes.end(), body.nodes.begin(), body.nodes.end());
  graph.outputs = names_of(body.outputs);
  prune(graph);
  return graph;
}

}  // namespace

std::vector<Graph> without_scaffolding(const Trial& trial) {
  const Graph& graph = trial.graph;
  std::vector<Graph> plainer;
  if (graph.settings.size() > 1) plainer.emplace_back(graph).settings.clear();
  for (const auto& [key, value] : graph.settings) plainer.emplace_back(graph).settings.erase(key);
  if (!graph.second_inputs.empty()) {
    plainer.emplace_back(graph).second_inputs.clear();
    plainer.push_back(graph.second_run());
  }
  if (std::ranges::any_of(graph.nodes, &Node::outlined)) {
    for (Node& node : plainer.emplace_back(graph).nodes) node.outlined = false;
  }
  if (std::ranges::none_of(graph.nodes, &Node::has_body)) return plainer;
  const std::vector<Node> plain_nodes = Interpreter(graph).plain_nodes();
  if (std::ranges::count_if(plain_nodes, &Node::has_body) <
      std::ranges::count_if(graph.nodes, &Node::has_body)) {
    Graph unrolled = graph;
    unrolled.nodes = plain_nodes;
    for (Node& node : unrolled.nodes) node.outlined = false;
    prune(unrolled);
    plainer.push_back(with_plain_names(unrolled));
  }
  // A target also loads the branch that is not taken.
  for (std::size_t index = 0; index < graph.nodes.size(); ++index) {
    for (const auto& [name, body] : graph.nodes[index].bodies()) {
      if (std::optional<Graph> alone = hoisted(trial, index, *body)) plainer.push_back(std::move(*alone));
    }
  }
  return plainer;
}

bool reduce_bodies(Reducer& reducer) {
  bool changed = false;
  for (std::size_t index = 0; index < reducer.graph().nodes.size(); ++index) {
    while (index < reducer.graph().nodes.size() && reducer.graph().nodes[index].has_body() &&
           simplify_once(reducer, index))
      changed = true;
  }
  return changed;
}

}  // namespace jostle
