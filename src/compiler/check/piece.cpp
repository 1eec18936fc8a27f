#include "compiler/check/piece.hpp"

#include "graph/case_file.hpp"
#include "graph/proto.hpp"

namespace jostle {

bool has_no_number(const Tensor& value) {
  return std::ranges::none_of(value.parts(),
                              [](const Tensor& part) { return part.data.isfinite().any().item<bool>(); });
}

bool has_quantized_nodes(const onnx::GraphProto& graph) {
  return std::ranges::any_of(graph.node(), [](const onnx::NodeProto& node) {
    return std::ranges::any_of(std::array{"uantize", "QLinear", "NBits", "Integer"},
                               [&](const char* word) { return mentions(node.op_type(), word); });
  });
}

Outcome Piece::run_plainly(Target& target) const {
  Mode plain = mode;
  plain.optimize = false;
  return target.run(bytes(), graph, plain);
}

Judgement Piece::examine(Target& target, int members) {
  if (!trial) return compare_modes(*this, target);
  trial->oracle.tell_looseness();
  return trial->examine(target, members);
}

std::optional<Values> Piece::outputs(Target& target) const {
  Values values;
  const Outcome plain = trial ? Outcome() : run_plainly(target);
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
