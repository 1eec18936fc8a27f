#include "compiler/generate/jostle/mutation.hpp"

#include "compiler/generate/sketch.hpp"

namespace jostle {
namespace {

constexpr int most_attempts = 8;

const Mutator& draw_mutator(Random& random) {
  const std::vector<double> weights = map_to_vector(all_mutators(), &Mutator::weight);
  return all_mutators()[random.weighted(weights)];
}

}  // namespace

Evaluated evaluate(Graph graph, Recipe& recipe) {
  prune(graph);
  if (graph.size() == 0 || graph.opset > recipe.repertoire.support.max_opset)
    throw Misfit("no node, or too new");
  if (recipe.policy.exact_nodes && graph.size() > recipe.policy.nodes) throw Misfit("too many nodes");
  Interpreter run(graph, std::max(max_start_elements, recipe.leaves.element_limit()));
  if (run.notes().refusals() > 0) throw Misfit("a target may refuse it");
  for (const Node& node : graph.nodes) {
    if (!recipe.repertoire.admits(node, graph.opset, run.values()))
      throw Misfit("{} is not to be drawn", node.op);
  }
  recipe.opset = graph.opset;
  recipe.main_type = run.values().at(graph.outputs.front()).type;
  return {std::move(graph), std::move(run)};
}

Evaluated mutate(Evaluated start, Recipe& recipe, int at_least) {
  int wanted = at_least;
  while (wanted < 4 && recipe.random.chance(recipe.policy.mutation_chance / (at_least + 1))) ++wanted;
  const int most_nodes = std::max(start.graph.size() + 4, recipe.policy.nodes);
  for (int attempt = 0; wanted > 0 && attempt < most_attempts; ++attempt) {
    try {
      Edit edit{start.graph, start.run.values(), recipe};
      draw_mutator(recipe.random).apply(edit);
      if (edit.graph.size() > most_nodes) continue;
      start = evaluate(std::move(edit.graph), recipe);
      --wanted;
    } catch (const NoAnswer&) {
      // The graph stays as it was.
    }
  }
  return start;
}

std::size_t Edit::some_node() {
  std::size_t position = random.bits() % graph.nodes.size();
  while (graph.nodes[position].op == "Constant") position = (position + 1) % graph.nodes.size();
  return position;
}

std::pair<std::string, std::size_t> Edit::some_operand() {
  const std::size_t position = some_node();
  const Names& inputs = graph.nodes[position].inputs;
  // Later operands are mostly axes and sizes.
  const std::string name =
      inputs.empty() ? "" : inputs[std::min(random.bits() % inputs.size(), random.bits() % inputs.size())];
  if (name.empty() || values.at(name).is_sequence()) throw Misfit("no operand");
  return {name, position};
}

std::pair<const std::string, Tensor>& Edit::some_leaf() {
  if (graph.leaves.empty()) throw Misfit("no leaf");
  auto& leaf = *std::next(graph.leaves.begin(), random.between(0, std::ssize(graph.leaves) - 1));
  if (leaf.second.is_sequence()) throw Misfit("a sequence");
  return leaf;
}

std::string Edit::constant(const Tensor& value) {
  return graph.leaves.emplace(new_name(), value).first->first;
}

std::string Edit::insert(std::size_t& position, Node node, Type type) {
  const Schema* schema = find_schema(node.op, graph.opset);
  if (schema == nullptr) throw Misfit("opset {} has no {}", graph.opset, node.op);
  respell(node, *schema, type, [&](const Tensor& value) { return constant(value); });
  node.outputs = {new_name()};
  return graph.nodes.insert(graph.nodes.begin() + static_cast<std::ptrdiff_t>(position++), std::move(node))
      ->outputs.front();
}

}  // namespace jostle
