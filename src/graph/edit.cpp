#include "graph/edit.hpp"

#include <fmt/format.h>

#include <ranges>

#include "base/text.hpp"
#include "graph/schema.hpp"

namespace jostle {

namespace {

/// Whether some node takes `name` where only integers are allowed, as with indices, axes and sizes.
bool must_be_integer(const Graph& graph, const std::string& name) {
  return std::ranges::any_of(graph.nodes, [&](const Node& node) {
    for (std::size_t i = 1; i < node.inputs.size(); ++i) {
      if (node.inputs[i] != name) continue;
      const Schema& schema = *find_schema(node.op, graph.opset);
      const bool own_type = schema.input(i).type_parameter != schema.input(0).type_parameter;
      if (own_type && contains(schema.input(i).types, Type::int64) &&
          !contains(schema.input(i).types, Type::float32))
        return true;
    }
    return false;
  });
}

Tensor converted(const Tensor& value, Type to) {
  if (value.is_sequence())
    return make_sequence(
        to, map_to_vector(*value.items, [&](const Tensor& item) { return converted(item, to); }));
  if (is_float(to)) return make_tensor(to, value.as_real());
  return make_tensor(to, is_float(value.type) ? value.data.nan_to_num().clamp(-0x1p62, 0x1p62) : value.data);
}

}  // namespace

std::set<std::string> prune(std::vector<Node>& nodes, std::set<std::string> live) {
  std::vector<Node> kept;
  kept.reserve(nodes.size());
  for (Node& node : std::views::reverse(nodes)) {
    if (std::ranges::none_of(node.outputs, [&](const std::string& name) { return live.contains(name); }))
      continue;
    for (std::string& name : node.uses()) live.insert(std::move(name));
    kept.push_back(std::move(node));
  }
  std::ranges::reverse(kept);
  nodes = std::move(kept);
  return live;
}

void prune(Graph& graph) {
  std::set<std::string> live;
  std::erase_if(graph.outputs, [&](const std::string& name) { return !live.insert(name).second; });
  live = prune(graph.nodes, std::move(live));
  std::erase_if(graph.inputs, [&](const std::string& name) { return !live.contains(name); });
  std::erase_if(graph.leaves, [&](const auto& leaf) { return !live.contains(leaf.first); });
  const auto is_stale = [&](const auto& entry) { return !graph.is_input(entry.first); };
  std::erase_if(graph.symbols, is_stale);
  std::erase_if(graph.second_inputs, is_stale);
}

void replace_uses(std::vector<Node>& nodes, const std::string& from, const std::string& to) {
  for (Node& node : nodes) {
    if (contains(node.outputs, from)) continue;
    rename_values(node, [&](std::string& name) {
      if (name == from) name = to;
    });
  }
}

void replace_uses(Graph& graph, const std::string& from, const std::string& to) {
  replace_uses(graph.nodes, from, to);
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
      rest.leaves[name] = as_leaf(values.at(name));
      if (binding == Binding::input || values.at(name).is_sequence()) rest.inputs.push_back(name);
    }
    for (const std::string& name : graph.nodes[index].uses()) {
      if (rest.is_consumed(name)) continue;
      const Node* source = rest.producer(name);
      if (source != nullptr && source->op != "Constant") rest.outputs.push_back(name);
    }
  }
  prune(rest);
  return rest;
}

void place_beside(Graph& graph, const Graph& other) {
  NameSource new_name(graph);
  std::map<std::string, std::string> names;
  const auto renamed = [&](const std::string& name) {
    return names.contains(name) ? names[name] : names[name] = new_name();
  };
  for (const auto& [name, leaf] : other.leaves) graph.leaves[renamed(name)] = leaf;
  std::ranges::transform(other.inputs, std::back_inserter(graph.inputs), renamed);
  std::ranges::transform(other.outputs, std::back_inserter(graph.outputs), renamed);
  for (const Node& node : other.nodes)
    rename_values(graph.nodes.emplace_back(node), [&](std::string& name) { name = renamed(name); });
}

Graph with_plain_names(const Graph& graph) {
  std::map<std::string, std::string> names;
  std::map<char, int> used;
  const auto renamed = [&](const std::string& name) {
    if (!names.contains(name)) {
      char letter = contains(graph.outputs, name) ? 'y' : 't';
      if (graph.leaves.contains(name)) letter = graph.is_input(name) ? 'x' : 'c';
      names[name] = fmt::format("{}{}", letter, used[letter]++);
    }
    return names[name];
  };

  Graph plain{.opset = graph.opset,
              .nodes = graph.nodes,
              .inputs = graph.inputs,
              .outputs = graph.outputs,
              .settings = graph.settings};
  for (std::string& name : plain.inputs) name = renamed(name);
  for (Node& node : plain.nodes) rename_values(node, [&](std::string& name) { name = renamed(name); });
  for (std::string& name : plain.outputs) name = renamed(name);
  for (const auto& [name, value] : graph.leaves) plain.leaves[renamed(name)] = value;
  for (const auto& [name, symbols] : graph.symbols) plain.symbols[renamed(name)] = symbols;
  for (const auto& [name, value] : graph.second_inputs) plain.second_inputs[renamed(name)] = value;
  return plain;
}

NameSource::NameSource(const Graph& graph) {
  const auto note = [&](const std::string& name) {
    if (name.starts_with('v'))
      next_ = std::max<std::int64_t>(next_, std::strtol(name.c_str() + 1, nullptr, 10) + 1);
  };
  for (const auto& [name, value] : graph.leaves) note(name);
  for_each_node(graph.nodes, [&](const Node& node) {
    std::ranges::for_each(node.outputs, note);
    for (const auto& [name, body] : node.bodies()) std::ranges::for_each(body->inputs, note, &Port::name);
  });
}

std::string NameSource::operator()() { return fmt::format("v{}", next_++); }

void retype(Graph& graph, Type from, Type to, bool casts_too) {
  for (Values* values : {&graph.leaves, &graph.second_inputs}) {
    for (auto& [name, value] : *values) {
      if (value.type == from && !must_be_integer(graph, name)) value = converted(value, to);
    }
  }
  for (Node& node : graph.nodes) {
    const auto target = node.attributes.find("to");
    if (casts_too && target != node.attributes.end() &&
        std::get<std::int64_t>(target->second) == onnx_code(from))
      target->second = onnx_code(to);
  }
}

Tensor resized(Tensor value, std::int64_t from, std::int64_t to) {
  for (std::int64_t axis = 0; axis < value.rank() && !value.is_sequence(); ++axis) {
    if (value.data.size(axis) != from) continue;
    Shape shape = value.shape();
    shape[axis] = to;
    value.data = from == 0 ? at::ones(shape, value.data.options())
                           : value.data.index_select(axis, at::arange(to) % from);
  }
  return value;
}

bool is_size_list(const Tensor& value) {
  return value.type == Type::int64 && value.rank() == 1 && value.size() <= 8 && !value.is_sequence();
}

}  // namespace jostle
