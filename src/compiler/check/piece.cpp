#include "compiler/check/piece.hpp"

#include "base/clock.hpp"
#include "graph/case_file.hpp"
#include "graph/proto.hpp"

namespace jostle {
namespace {

constexpr std::int64_t most_computed_elements = 3 << 24;

}  // namespace

Interpreter run_reference(const Graph& graph, bool may_split,
                          const std::function<void(std::size_t)>& on_node) {
  Interpreter run(graph.opset);
  for (const auto& [name, value] : graph.leaves) run.bind(name, value);
  std::int64_t elements = 0;
  for (std::size_t index = 0; index < graph.nodes.size(); ++index) {
    if (on_node) on_node(index);
    if (may_split && elements > most_computed_elements && graph.size() > 1)
      throw Unsupported("the reference cannot hold all of its values at once");
    const Node& node = graph.nodes[index];
    run.append(node);
    for (const std::string& name : node.outputs)
      elements += name.empty() || node.op == "Constant" ? 0 : run.values().at(name).size();
  }
  for (const std::string& name : graph.outputs) {
    if (!run.values().contains(name)) throw Invalid("nothing computes the output '{}'", name);
  }
  return run;
}

std::int64_t computed_elements(const Trial& trial) {
  std::int64_t count = 0;
  for (const auto& [name, value] : trial.oracle.values())
    count += trial.graph.leaves.contains(name) ? 0 : value.size();
  return count;
}

bool has_no_number(const Tensor& value) {
  return std::ranges::none_of(value.parts(),
                              [](const Tensor& part) { return part.data.isfinite().any().item<bool>(); });
}

Outcome Piece::run_plainly(Target& target) const {
  Mode plain = mode;
  plain.optimize = false;
  return target.run(bytes(), graph, plain);
}

Judgement Piece::examine(Target& target, int members) {
  if (!answers.empty()) return compare_with(answers, source, *this, target);
  for (const Stopwatch clock; !trial;) {
    Judgement judgement = compare_modes(*this, target);
    if (judgement.verdict != Verdict::inconclusive || clock.seconds() >= target.try_seconds) return judgement;
    target.forget_answer();
  }
  trial->oracle.tell_looseness();
  return trial->examine(target, members);
}

std::optional<Values> Piece::outputs(Target& target) const {
  Values values;
  const Outcome plain = trial || !answers.empty() ? Outcome{.outputs = answers} : run_plainly(target);
  if (!trial && plain.outputs.size() < graph.outputs.size()) return std::nullopt;
  for (std::size_t i = 0; i < graph.outputs.size(); ++i)
    values[graph.outputs[i]] =
        as_leaf(trial ? trial->oracle.values().at(graph.outputs[i]) : plain.outputs[i]);
  return values;
}

Files Piece::files(Target& target) const {
  if (trial) return trial->files();
  Values values = outputs(target).value_or(Values());
  Graph ports = graph;
  if (values.empty()) ports.outputs.clear();
  values.insert(graph.leaves.begin(), graph.leaves.end());
  // The checker wants a type for each output.
  onnx::ModelProto typed;
  require(typed.ParseFromString(model), "the model does not parse");
  for (onnx::ValueInfoProto& output : *typed.mutable_graph()->mutable_output()) {
    if (!output.has_type() && values.contains(output.name()))
      *output.mutable_type() = type_proto(values.at(output.name()));
  }
  return case_files(typed.SerializeAsString(), ports, {&values});
}

}  // namespace jostle
