#include "compiler/findings/rewritten.hpp"

#include <onnx/defs/printer.h>

#include "compiler/findings/listing.hpp"
#include "graph/proto.hpp"

namespace jostle {
namespace {

Values values_as_far_as_defined(const Graph& graph) {
  Interpreter run(graph.opset);
  for (const auto& [name, value] : graph.leaves) run.bind(name, value);
  for (const Node& node : graph.nodes) {
    try {
      run.append(node);
    } catch (const NoAnswer&) {
      // Its results go without a type.
    }
  }
  return run.values();
}

/// Its operator and attributes, and the same for the nodes of its bodies.
std::string form_of(const Node& node) {
  std::string form = node.op;
  for (const auto& [name, value] : node.attributes) {
    if (!std::holds_alternative<Body>(value)) form += fmt::format(" {}={}", name, list_attribute(value));
  }
  for (const auto& [name, body] : node.bodies()) {
    for (const Node& inner : body->nodes) form += inner.op == "Constant" ? "" : " " + form_of(inner);
  }
  return fmt::format("({} {})", form, node.inputs.size());
}

}  // namespace

std::set<std::string> changed_operators(const Failure& failure, Target& target) try {
  const Judgement& judgement = failure.judgement;
  if (!judgement.is_of_rewrite || judgement.verdict > Verdict::error) return {};
  const Outcome outcome = target.run(failure.trial.model, failure.trial.graph, {});
  onnx::ModelProto model;
  if (!model.ParseFromString(outcome.labelled(judgement.label).rewritten.model) || !model.has_graph())
    return {};
  std::multiset<std::string> left;
  for (const Graph after = from_proto(model); const Node& node : after.nodes) left.insert(form_of(node));
  std::set<std::string> changed;
  for (const Node& node : failure.trial.graph.nodes) {
    if (node.op != "Constant" && left.extract(form_of(node)).empty()) changed.insert(node.op);
  }
  return changed;
} catch (const NoAnswer&) {
  return {};
}

ShownModel show_rewritten(const Rewritten& rewritten, const Trial& trial) {
  onnx::ModelProto model;
  if (!model.ParseFromString(rewritten.model) || !model.has_graph()) return {};
  try {
    Graph graph = from_proto(model);
    for (const std::string& name : graph.inputs) {
      if (!trial.graph.is_input(name)) throw Unsupported("an input without a value");
      graph.leaves[name] = trial.graph.leaves.at(name);
    }
    const Values values = values_as_far_as_defined(graph);
    return {list_graph(graph, values), describe_graph(graph, values)};
  } catch (const NoAnswer&) {
    model.clear_metadata_props();
    constexpr std::size_t longest_text = 8000;
    return {printable(onnx::ProtoToString(model).substr(0, longest_text))};
  }
}

}  // namespace jostle
