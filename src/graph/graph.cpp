#include "graph/graph.hpp"

#include "base/text.hpp"

namespace jostle {

std::vector<std::pair<std::string, Body>> Node::bodies() const {
  std::vector<std::pair<std::string, Body>> all;
  for (const auto& [name, attribute] : attributes) {
    if (const Body* body = std::get_if<Body>(&attribute)) all.emplace_back(name, *body);
  }
  return all;
}

std::int64_t Node::integer_or(std::string_view name, std::int64_t fallback) const {
  const auto found = attributes.find(name);
  const auto* value = found == attributes.end() ? nullptr : std::get_if<std::int64_t>(&found->second);
  return value != nullptr ? *value : fallback;
}

Names Node::uses() const {
  Names used = inputs;
  std::erase(used, "");
  for (const auto& [name, body] : bodies()) {
    const Names local = body->local_names();
    const auto note = [&](const std::string& value) {
      if (!contains(local, value) && !contains(used, value)) used.push_back(value);
    };
    for (const Node& inner : body->nodes) std::ranges::for_each(inner.uses(), note);
    std::ranges::for_each(body->outputs, note, &Port::name);
  }
  return used;
}

Names names_of(const std::vector<Port>& ports) { return map_to_vector(ports, &Port::name); }

Names Subgraph::local_names() const {
  Names names = names_of(inputs);
  for (const Node& node : nodes) names.insert(names.end(), node.outputs.begin(), node.outputs.end());
  return names;
}

int Graph::size() const {
  int count = 0;
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    const bool starts_call = i == 0 || !nodes[i - 1].outlined;
    if (nodes[i].outlined ? starts_call : nodes[i].op != "Constant") ++count;
  }
  return count;
}

bool Graph::is_input(const std::string& name) const { return contains(inputs, name); }

bool Graph::is_consumed(const std::string& name) const {
  return std::ranges::any_of(nodes, [&](const Node& node) {
    return contains(node.inputs, name) || (node.has_body() && contains(node.uses(), name));
  });
}

const Node* Graph::producer(const std::string& name) const {
  const auto found =
      std::ranges::find_if(nodes, [&](const Node& node) { return contains(node.outputs, name); });
  return found == nodes.end() ? nullptr : &*found;
}

Graph Graph::second_run() const {
  Graph second = *this;
  for (const auto& [name, value] : std::exchange(second.second_inputs, {})) second.leaves[name] = value;
  return second;
}

void for_each_node(const std::vector<Node>& nodes, const std::function<void(const Node&)>& visit) {
  for (const Node& node : nodes) {
    visit(node);
    for (const auto& [name, body] : node.bodies()) for_each_node(body->nodes, visit);
  }
}

void edit_bodies(Node& node, const std::function<void(Subgraph&)>& change) {
  for (const auto& [name, body] : node.bodies()) {
    Subgraph copy = *body;
    change(copy);
    node.attributes[name] = std::make_shared<const Subgraph>(std::move(copy));
  }
}

void rename_values(Node& node, const std::function<void(std::string&)>& rename) {
  const auto unless_empty = [&](std::string& name) {
    if (!name.empty()) rename(name);
  };
  std::ranges::for_each(node.inputs, unless_empty);
  std::ranges::for_each(node.outputs, unless_empty);
  edit_bodies(node, [&](Subgraph& body) {
    std::ranges::for_each(body.inputs, rename, &Port::name);
    for (Node& inner : body.nodes) rename_values(inner, rename);
    std::ranges::for_each(body.outputs, rename, &Port::name);
  });
}

}  // namespace jostle
