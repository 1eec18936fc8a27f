#include "targets/whole_steps.hpp"

#include "graph/edit.hpp"
#include "ops/operator.hpp"

namespace jostle {
namespace {

/// An optimiser moves a quantisation up through the nodes that only move elements.
bool comes_from_softmax(const Graph& graph, const std::string& name) {
  const Node* source = graph.producer(name);
  if (source == nullptr || source->inputs.empty()) return false;
  const Operator* op = find_operator(source->op);
  return source->op == "Softmax" || (op != nullptr && op->rounding == Rounding::moved &&
                                     comes_from_softmax(graph, source->inputs.front()));
}

}  // namespace

std::optional<Graph> with_whole_steps(const Graph& graph, const Interpreter& run, bool optimizes) {
  Graph coarse = graph;
  coarse.nodes = run.plain_nodes();
  bool is_changed = false;
  for (Node& node : coarse.nodes) {
    node.outlined = false;
    const bool is_fused =
        optimizes && bare_name(node.op) == "QuantizeLinear" && comes_from_softmax(coarse, node.inputs[0]);
    if (!is_fused && node.op != "com.microsoft.QLinearSoftmax") continue;
    std::string& name = node.inputs[is_fused ? 1 : 3];
    const Tensor& scale = run.values().at(name);
    if (scale.size() != 1 || scale.type != Type::float32) continue;
    const float steps = 1 / static_cast<float>(scale.reals().front());
    if (!(steps > 0) || steps == std::floor(steps)) continue;
    name = fmt::format("whole_steps/{}", coarse.leaves.size());
    // With no step at all, every result is the zero point.
    coarse.leaves[name] =
        make_tensor(scale.type, at::full_like(scale.data, steps < 1 ? 4 : 1 / std::floor(steps)));
    is_changed = true;
  }
  if (!is_changed) return std::nullopt;
  prune(coarse);
  return coarse;
}

}  // namespace jostle
