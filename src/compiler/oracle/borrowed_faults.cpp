#include "compiler/oracle/borrowed_faults.hpp"

#include "graph/edit.hpp"
#include "graph/interface.hpp"

namespace jostle {
namespace {

/// Those of the `nodes` that depend only on weights and shapes, as a graph without inputs or outputs.
Graph foldable_part(const Trial& trial, const std::vector<Node>& nodes) {
  Graph part{.opset = trial.graph.opset, .leaves = trial.graph.leaves};
  for (const std::string& name : trial.graph.inputs) part.leaves.erase(name);
  std::set<std::string> computed;
  const auto is_known = [&](const std::string& name) {
    return part.leaves.contains(name) || computed.contains(name);
  };
  for (const Node& node : nodes) {
    if (std::ranges::all_of(node.uses(), is_known)) {
      part.nodes.push_back(node);
      computed.insert(node.outputs.begin(), node.outputs.end());
    } else if (node.op == "Shape" || node.op == "Size") {
      part.leaves[node.outputs.front()] = trial.oracle.values().at(node.outputs.front());
    }
  }
  return part;
}

/// Each node is asked about apart, since an evaluator that lacks one would answer nothing.
std::string misevaluated_in(const Graph& foldable, Target& target) {
  for (const Node& node : foldable.nodes) {
    if (node.op == "Constant") continue;
    Graph cone = foldable;
    std::ranges::copy_if(node.outputs, std::back_inserter(cone.outputs), &std::string::size);
    prune(cone);
    std::optional<Trial> trial = try_trial(std::move(cone));
    if (!trial) continue;
    const Judgement judgement = trial->oracle.judge(target.evaluate(trial->model, trial->graph), few_members);
    if (judgement.failed() && judgement.verdict != Verdict::error) return node.op;
  }
  return {};
}

}  // namespace

std::string borrowed_fault(const Trial& trial, Target& target) {
  onnx::ModelProto model;
  require(model.ParseFromString(trial.model), "the model does not parse");
  for (const Values* values : trial.oracle.values_of_runs()) {
    if (is_misinferred(model, *values)) return "ONNX's own inference gets a shape wrong";
  }
  if (!target.traits().has_evaluator) return {};
  std::string op = misevaluated_in(foldable_part(trial, trial.graph.nodes), target);
  if (op.empty() && std::ranges::any_of(trial.graph.nodes, &Node::has_body))
    op = misevaluated_in(foldable_part(trial, trial.oracle.reference().plain_nodes()), target);
  return op.empty() ? "" : fmt::format("the program that it folds constants with gets {} wrong", op);
}

}  // namespace jostle
