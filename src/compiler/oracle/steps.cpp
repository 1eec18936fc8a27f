#include "compiler/oracle/steps.hpp"

#include "compiler/oracle/oracle.hpp"
#include "graph/proto.hpp"

namespace jostle {
namespace {

bool is_right_step(const Node& node, int opset, const Values& given) try {
  Graph step{opset, {node}};
  Outcome outcome;
  for (const std::string& name : node.uses()) step.leaves[name] = as_leaf(given.at(name));
  for (const std::string& name : node.outputs) {
    if (!name.empty()) outcome.outputs.push_back(given.at(step.outputs.emplace_back(name)));
  }
  Oracle oracle(step);
  if (!oracle.judge(outcome).accepted()) return false;
  // The oracle lets any float be off in its last digits, but a node that rounds nothing must not be.
  const std::vector<Tensor> parts = parts_of(outcome.outputs);
  for (std::size_t part = 0; part < parts.size(); ++part) {
    const Tensor& want = oracle.rounded_part(part);
    if (!is_float(want.type) || want.shape() != parts[part].shape()) continue;
    const std::span<const double> wanted = want.reals();
    const std::span<const double> got = parts[part].reals();
    for (std::int64_t i = 0; i < want.size(); ++i) {
      if (got[i] != wanted[i] && !std::isnan(wanted[i]) && oracle.envelopes()[part].is_exact(i)) return false;
    }
  }
  return true;
} catch (const Unspecified&) {
  // Any result will do for these operands.
  return true;
}

}  // namespace

std::optional<std::vector<Tensor>> outputs_of_right_steps(const Graph& graph, const Values& values,
                                                          Target& target) try {
  // An output may also be a leaf, which no node vouches for.
  const auto is_computed = [&](const std::string& name) { return graph.producer(name) != nullptr; };
  if (graph.size() < 2 || !graph.second_inputs.empty() || !std::ranges::all_of(graph.outputs, is_computed))
    return std::nullopt;
  Graph shown = graph;
  for (const Node& node : graph.nodes) {
    for (const std::string& name : node.outputs) {
      if (node.op != "Constant" && !name.empty() && !contains(graph.outputs, name))
        shown.outputs.push_back(name);
    }
  }
  Outcome outcome = target.run(to_proto(shown, values).SerializeAsString(), shown, {.optimize = false});
  if (outcome.outputs.size() != shown.outputs.size()) return std::nullopt;
  Values given = values;
  for (std::size_t i = 0; i < shown.outputs.size(); ++i) {
    Tensor& value = given.at(shown.outputs[i]);
    if (describe_type(value) != describe_type(outcome.outputs[i])) return std::nullopt;
    value = outcome.outputs[i];
  }
  const auto is_right = [&](const Node& node) { return is_right_step(node, graph.opset, given); };
  if (!std::ranges::all_of(graph.nodes, is_right)) return std::nullopt;
  outcome.outputs.resize(graph.outputs.size());
  return std::move(outcome.outputs);
} catch (const NoAnswer&) {
  return std::nullopt;
}

}  // namespace jostle
