#include "model/network/model_file.hpp"

#include <onnx/inliner/inliner.h>

#include "graph/model_file.hpp"
#include "interp/native.hpp"
#include "model/network/dequantize.hpp"

namespace jostle::model {
namespace {

/// Some converters append nodes that belong first, which ONNX Runtime tolerates.
void sort_nodes(onnx::GraphProto& graph) {
  std::set<std::string> pending;
  for (const onnx::NodeProto& node : graph.node()) {
    // A body's order depends on the values that it captures too.
    if (std::ranges::any_of(node.attribute(), &onnx::AttributeProto::has_g)) return;
    pending.insert(node.output().begin(), node.output().end());
  }
  pending.erase("");
  auto& nodes = *graph.mutable_node();
  for (auto next = nodes.pointer_begin(); next != nodes.pointer_end(); ++next) {
    const auto ready = std::find_if(next, nodes.pointer_end(), [&](const onnx::NodeProto* node) {
      return std::ranges::none_of(node->input(),
                                  [&](const std::string& name) { return pending.contains(name); });
    });
    if (ready == nodes.pointer_end()) return;
    std::rotate(next, ready, ready + 1);
    for (const std::string& name : (*next)->output()) pending.erase(name);
  }
}

onnx::ModelProto read_trained_model(const fs::path& path) {
  onnx::ModelProto model = read_model(path, max_native_elements);
  if (model.functions_size() > 0) onnx::inliner::InlineLocalFunctions(model);
  sort_nodes(*model.mutable_graph());
  auto& outputs = *model.mutable_graph()->mutable_output();
  const auto others = std::ranges::remove_if(outputs, [](const onnx::ValueInfoProto& output) {
    return output.type().has_sequence_type() || output.type().has_map_type() ||
           output.type().tensor_type().elem_type() == onnx::TensorProto::STRING;
  });
  outputs.erase(others.begin(), others.end());
  if (outputs.empty())
    throw InputError("{}: not an image classifier: no output is a tensor of scores", path.string());
  return model;
}

}  // namespace

ModelFile::ModelFile(fs::path file)
    : path(std::move(file)),
      proto(read_trained_model(path)),
      dequantized(dequantize(proto)),
      anatomy(with_real_layers(), path) {}

onnx::NodeProto& add_node(onnx::GraphProto& graph, const std::string& op, const Names& inputs) {
  onnx::NodeProto& node = *graph.add_node();
  node.set_op_type(op);
  for (const std::string& input : inputs) node.add_input(input);
  node.add_output(fmt::format("jostle/{}", graph.node_size()));
  return node;
}

std::string add_cast_to_float(onnx::GraphProto& graph, const std::string& input) {
  onnx::NodeProto& node = add_node(graph, "Cast", {input});
  onnx::AttributeProto& to = *node.add_attribute();
  to.set_name("to");
  to.set_type(onnx::AttributeProto::INT);
  to.set_i(onnx::TensorProto::FLOAT);
  return node.output(0);
}

}  // namespace jostle::model
