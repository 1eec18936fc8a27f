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

}  // namespace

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
