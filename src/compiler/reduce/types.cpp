// Plainer types, so that a type which remains is part of the fault.
#include <set>

#include "compiler/reduce/reducer.hpp"

namespace jostle {
namespace {

/// Whether some node takes `name` where only integers are allowed, as with indices, axes and sizes.
bool must_be_integer(const Graph& graph, const std::string& name) {
  return std::ranges::any_of(graph.nodes, [&](const Node& node) {
    for (std::size_t i = 1; i < node.inputs.size(); ++i) {
      const Schema& schema = *find_schema(node.op, graph.opset);
      const bool own_type = schema.input(i).type_parameter != schema.input(0).type_parameter;
      if (node.inputs[i] == name && own_type && !contains(schema.input(i).types, Type::float32)) return true;
    }
    return false;
  });
}

void retype(Graph& graph, Type from, Type to, bool casts_too) {
  for (auto& [name, value] : graph.leaves) {
    if (value.type != from || must_be_integer(graph, name)) continue;
    value = make_tensor(to, is_float(to) ? value.as_real() : value.data);
  }
  for (Node& node : graph.nodes) {
    const auto target = node.attributes.find("to");
    if (casts_too && target != node.attributes.end() &&
        std::get<std::int64_t>(target->second) == onnx_code(from)) {
      target->second = onnx_code(to);
    }
  }
}

}  // namespace

bool reduce_types(Reducer& reducer) {
  std::set<Type> present;
  for (const auto& [name, value] : reducer.values()) present.insert(value.type);
  bool changed = false;
  for (const Type from : present) {
    for (const Type to : {Type::float32, Type::int32}) {
      if (is_float(from) && !is_float(to)) continue;
      for (const bool casts_too : {true, false}) {
        changed |= reducer.attempt_edit([&](Graph& graph) { retype(graph, from, to, casts_too); });
      }
    }
  }
  return changed;
}

}  // namespace jostle
