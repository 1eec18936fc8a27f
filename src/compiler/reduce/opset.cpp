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

std::optional<Trial> in_opset(const Trial& trial, int opset) {
  if (operator_versions(trial.graph, opset).empty()) return std::nullopt;
  Graph graph = trial.graph;
  graph.opset = opset;
  std::optional<Trial> other = try_trial(std::move(graph));
  const auto refusals = [](const Trial& each) { return each.oracle.reference().notes().refusals(); };
  const bool is_same =
      other && refusals(*other) <= refusals(trial) && stored_data(*other) == stored_data(trial);
  return is_same ? other : std::nullopt;
}

std::vector<Trial> in_older_opsets(const Trial& trial) {
  std::vector<Trial> forms;
  std::vector<int> before;
  for (int opset = min_opset; opset < trial.graph.opset; ++opset) {
    const std::vector<int> versions = operator_versions(trial.graph, opset);
    if (std::exchange(before, versions) == versions) continue;
    if (std::optional<Trial> older = in_opset(trial, opset)) forms.push_back(std::move(*older));
  }
  return forms;
}

}  // namespace jostle
