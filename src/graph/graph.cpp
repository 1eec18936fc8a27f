#include "graph/graph.hpp"

#include "base/text.hpp"

namespace jostle {

int Graph::size() const {
  return static_cast<int>(
      std::ranges::count_if(nodes, [](const Node& node) { return node.op != "Constant"; }));
}

bool Graph::is_input(const std::string& name) const { return contains(inputs, name); }

bool Graph::is_consumed(const std::string& name) const {
  return std::ranges::any_of(nodes, [&](const Node& node) { return contains(node.inputs, name); });
}

const Node* Graph::producer(const std::string& name) const {
  const auto found =
      std::ranges::find_if(nodes, [&](const Node& node) { return contains(node.outputs, name); });
  return found == nodes.end() ? nullptr : &*found;
}

}  // namespace jostle
