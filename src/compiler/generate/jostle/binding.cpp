#include "compiler/generate/jostle/mutation.hpp"

namespace jostle {
namespace {

bool runs_plainly(const Graph& graph) {
  try {
    return Interpreter(graph, max_start_elements).notes().refusals() == 0;
  } catch (const NoAnswer&) {
    return false;
  }
}

}  // namespace

void make_symbolic(Graph& graph, Recipe& recipe) {
  Random& random = recipe.random;
  Shape sizes;
  for (const std::string& name : graph.inputs) {
    const Tensor& input = graph.leaves.at(name);
    if (!input.is_sequence()) sizes.insert(sizes.end(), input.data.sizes().begin(), input.data.sizes().end());
  }
  if (sizes.empty()) return;
  graph.symbols.clear();
  // Every axis of this size is symbolic, so that they can all change together.
  const std::int64_t varied = random.pick(sizes);
  const double others = random.one_of({0.0, 0.3, 1.0});
  const double unnamed = random.one_of({0.0, 0.0, 0.3, 1.0});
  for (const std::string& name : graph.inputs) {
    const Tensor& input = graph.leaves.at(name);
    if (input.is_sequence()) continue;
    std::vector<std::optional<std::string>> symbols;
    for (const std::int64_t size : input.data.sizes()) {
      symbols.emplace_back();
      if (size == varied || random.chance(others))
        symbols.back() = random.chance(unnamed) ? "" : fmt::format("n{}", size);
    }
    if (std::ranges::count(symbols, std::optional<std::string>()) < input.rank())
      graph.symbols[name] = symbols;
  }

  if (!random.chance(recipe.policy.second_run_chance)) return;
  const std::int64_t other = random.chance(0.5) ? varied + random.between(1, 3) : random.between(1, 5);
  for (const auto& [name, symbols] : graph.symbols)
    graph.second_inputs[name] = resized(graph.leaves.at(name), varied, other);
  if (runs_plainly(graph.second_run())) return;
  // The same size again still shows what the first run left behind.
  for (auto& [name, value] : graph.second_inputs) value = graph.leaves.at(name);
}

}  // namespace jostle
