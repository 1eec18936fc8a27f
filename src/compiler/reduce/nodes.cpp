// Simpler nodes: attributes at their defaults, and fewer operands and results.
#include "compiler/reduce/reducer.hpp"

namespace jostle {
namespace {

using NodeChange = std::function<void(Node&)>;

void add_attribute_changes(const Node& node, std::vector<NodeChange>& changes) {
  for (const auto& [name, value] : node.attributes) {
    changes.emplace_back([name](Node& edited) { edited.attributes.erase(name); });
    // A classical model's counts and lists change together, in models.cpp.
    if (domain_of(node.op) == ml_domain) continue;
    const auto become = [&](const Attribute& simpler) {
      changes.emplace_back([name, simpler](Node& edited) { edited.attributes[name] = simpler; });
    };
    if (std::holds_alternative<std::int64_t>(value) && name != "to") {
      for (const std::int64_t small : {0, 1, 2, 3, 4, 5}) become(small);
    }
    const auto* list = std::get_if<Shape>(&value);
    for (std::size_t i = 0; list != nullptr && i < list->size(); ++i) {
      for (const std::int64_t small : {0, 1, 2, 3, 4, 5}) {
        Shape simpler = *list;
        simpler[i] = small;
        become(simpler);
      }
    }
  }
}

std::vector<NodeChange> simplifications(const Node& node, const Schema& schema) {
  std::vector<NodeChange> changes;
  for (std::size_t i = 0; i < node.inputs.size(); ++i) {
    const bool variadic = node.inputs.size() > schema.inputs.size();
    if (!variadic && !schema.input(i).optional) continue;
    const auto omit = [&](std::size_t count) {
      changes.emplace_back([i, variadic, count](Node& edited) {
        std::ranges::fill(std::span(edited.inputs).subspan(i, count), "");
        if (variadic) std::erase(edited.inputs, "");
        while (!edited.inputs.empty() && edited.inputs.back().empty()) edited.inputs.pop_back();
      });
    };
    omit(1);
    // Some come only in pairs, as past keys and values do.
    if (!variadic && i + 1 < node.inputs.size() && schema.input(i + 1).optional) omit(2);
  }
  for (std::size_t kept = 1; kept < node.outputs.size(); ++kept)
    changes.emplace_back([kept](Node& edited) { edited.outputs.resize(kept); });
  add_attribute_changes(node, changes);
  return changes;
}

bool simplify_node_once(Reducer& reducer, std::size_t index) {
  const Node& node = reducer.graph().nodes[index];
  return std::ranges::any_of(simplifications(node, *find_schema(node.op, reducer.graph().opset)),
                             [&](const NodeChange& change) {
                               return reducer.attempt_edit([&](Graph& graph) { change(graph.nodes[index]); });
                             });
}

}  // namespace

bool reduce_nodes(Reducer& reducer) {
  bool changed = false;
  for (std::size_t index = 0; index < reducer.graph().nodes.size(); ++index) {
    while (index < reducer.graph().nodes.size() && simplify_node_once(reducer, index)) changed = true;
  }
  // A reader takes axes and sizes to be constants, so only what must be an input stays one.
  for (const std::string& name : std::vector(reducer.graph().inputs)) {
    const auto is_first_operand = [&](const Node& node) {
      return !node.inputs.empty() && node.inputs.front() == name;
    };
    if (std::ranges::any_of(reducer.graph().nodes, is_first_operand) || reducer.graph().inputs.size() < 2)
      continue;
    changed |= reducer.attempt_edit([&](Graph& graph) { std::erase(graph.inputs, name); });
  }
  return changed;
}

}  // namespace jostle
