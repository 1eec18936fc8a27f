#include "targets/whole_steps.hpp"

#include "graph/edit.hpp"
#include "interp/interpreter.hpp"
#include "ops/operator.hpp"

namespace jostle {
namespace {

/// An optimiser moves a quantisation up through the nodes that only move elements.
bool comes_from_softmax(const std::vector<Node>& nodes, const std::string& name) {
  const auto source = std::ranges::find(nodes, Names{name}, &Node::outputs);
  if (source == nodes.end() || source->inputs.empty()) return false;
  const Operator* op = find_operator(source->op);
  return source->op == "Softmax" || (op != nullptr && op->rounding == Rounding::moved &&
                                     comes_from_softmax(nodes, source->inputs.front()));
}

/// Adds the scales that the nodes then use to `scales`.
void take_whole_steps(std::vector<Node>& nodes, const Values& values, bool optimizes, Values& scales) {
  for (Node& node : nodes) {
    node.outlined = false;
    edit_bodies(node, [&](Subgraph& body) { take_whole_steps(body.nodes, values, optimizes, scales); });
    const bool is_fused =
        optimizes && bare_name(node.op) == "QuantizeLinear" && comes_from_softmax(nodes, node.inputs[0]);
    if (!is_fused && node.op != "com.microsoft.QLinearSoftmax") continue;
    std::string& name = node.inputs.at(is_fused ? 1 : 3);
    if (!values.contains(name)) continue;
    const Tensor& scale = values.at(name);
    if (scale.size() != 1 || scale.type != Type::float32) continue;
    const float steps = 1 / static_cast<float>(scale.reals().front());
    if (!(steps > 0) || steps == std::floor(steps)) continue;
    name.insert(0, "whole_steps/");
    // With no step at all, every result is the zero point.
    scales[name] = make_tensor(scale.type, at::full_like(scale.data, steps < 1 ? 4 : 1 / std::floor(steps)));
  }
}

}  // namespace

std::optional<Graph> with_whole_steps(const Graph& graph, bool optimizes) {
  bool has_softmax = false;
  for_each_node(graph.nodes, [&](const Node& node) { has_softmax |= node.op.ends_with("Softmax"); });
  if (!has_softmax) return std::nullopt;
  const Interpreter run(graph);
  Graph coarse = graph;
  coarse.nodes = run.plain_nodes();
  Values scales;
  take_whole_steps(coarse.nodes, run.values(), optimizes, scales);
  if (scales.empty()) return std::nullopt;
  coarse.leaves.merge(scales);
  prune(coarse);
  return coarse;
}

}  // namespace jostle
