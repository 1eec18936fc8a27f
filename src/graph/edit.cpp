#include "graph/edit.hpp"

#include <fmt/format.h>

#include <ranges>

#include "base/text.hpp"

namespace jostle {

void prune(Graph& graph) {
  std::set<std::string> live;
  std::erase_if(graph.outputs, [&](const std::string& name) { return !live.insert(name).second; });
  std::vector<Node> kept;
  for (Node& node : std::views::reverse(graph.nodes)) {
    const auto is_live = [&](const std::string& name) { return !name.empty() && live.contains(name); };
    if (std::ranges::none_of(node.outputs, is_live)) continue;
    live.insert(node.inputs.begin(), node.inputs.end());
    kept.push_back(std::move(node));
  }
  std::ranges::reverse(kept);
  graph.nodes = std::move(kept);
  std::erase_if(graph.inputs, [&](const std::string& name) { return !live.contains(name); });
  std::erase_if(graph.leaves, [&](const auto& leaf) { return !live.contains(leaf.first); });
  std::erase_if(graph.symbols, [&](const auto& symbols) { return !graph.is_input(symbols.first); });
}

void replace_uses(Graph& graph, const std::string& from, const std::string& to) {
  for (Node& node : graph.nodes) std::ranges::replace(node.inputs, from, to);
  std::ranges::replace(graph.outputs, from, to);
}

Graph cut_nodes(const Graph& graph, const std::set<std::size_t>& indices, const Values& values,
                Binding binding) {
  Graph rest = graph;
  rest.nodes.clear();
  for (std::size_t i = 0; i < graph.nodes.size(); ++i) {
    if (!indices.contains(i)) rest.nodes.push_back(graph.nodes[i]);
  }
  for (const std::size_t index : indices) {
    for (const std::string& name : graph.nodes[index].outputs) {
      if (name.empty()) continue;
      std::erase(rest.outputs, name);
      rest.leaves[name] = {values.at(name).type, values.at(name).data};
      if (binding == Binding::input) rest.inputs.push_back(name);
    }
    for (const std::string& name : graph.nodes[index].inputs) {
      if (name.empty() || rest.is_consumed(name)) continue;
      const Node* source = rest.producer(name);
      if (source != nullptr && source->op != "Constant") rest.outputs.push_back(name);
    }
  }
  prune(rest);
  return rest;
}

Graph with_plain_names(const Graph& graph) {
  std::map<std::string, std::string> names{{"", ""}};
  std::map<char, int> used;
  const auto renamed = [&](const std::string& name) {
    if (!names.contains(name)) {
      char letter = contains(graph.outputs, name) ? 'y' : 't';
      if (graph.leaves.contains(name)) letter = graph.is_input(name) ? 'x' : 'c';
      names[name] = fmt::format("{}{}", letter, used[letter]++);
    }
    return names[name];
  };

  Graph plain{.opset = graph.opset, .nodes = graph.nodes, .inputs = graph.inputs, .outputs = graph.outputs};
  for (std::string& name : plain.inputs) name = renamed(name);
  for (Node& node : plain.nodes) {
    for (std::string& name : node.inputs) name = renamed(name);
    for (std::string& name : node.outputs) name = renamed(name);
  }
  for (std::string& name : plain.outputs) name = renamed(name);
  for (const auto& [name, value] : graph.leaves) plain.leaves[renamed(name)] = value;
  for (const auto& [name, symbols] : graph.symbols) plain.symbols[renamed(name)] = symbols;
  return plain;
}

}  // namespace jostle
