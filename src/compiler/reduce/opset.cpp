// An older opset, so that older releases load the case.
#include "compiler/reduce/reducer.hpp"

namespace jostle {
namespace {

/// Empty if the opset lacks one of the operators.
std::vector<int> operator_versions(const Graph& graph, int opset) {
  std::vector<int> versions;
  bool has_all = true;
  for_each_node(graph.nodes, [&](const Node& node) {
    const Schema* schema = find_schema(node.op, opset);
    has_all &= schema != nullptr;
    if (schema != nullptr) versions.push_back(schema->version);
  });
  versions.push_back(0);
  return has_all ? versions : std::vector<int>();
}

Files stored_data(const Trial& trial) {
  Files files = trial.files();
  files.erase("model.onnx");
  return files;
}

}  // namespace

std::vector<Trial> in_older_opsets(const Trial& trial) {
  std::vector<Trial> forms;
  const Files data = stored_data(trial);
  std::vector<int> before;
  for (int opset = min_opset; opset < trial.graph.opset; ++opset) {
    const std::vector<int> versions = operator_versions(trial.graph, opset);
    if (versions.empty() || std::exchange(before, versions) == versions) continue;
    Graph graph = trial.graph;
    graph.opset = opset;
    std::optional<Trial> older = try_trial(std::move(graph));
    if (older && stored_data(*older) == data) forms.push_back(std::move(*older));
  }
  return forms;
}

}  // namespace jostle
